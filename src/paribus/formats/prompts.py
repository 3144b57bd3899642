"""Prompt files: native tables, AlpacaEval's instructions, Arena-Hard and MT-Bench questions."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from paribus.formats.chat import (
    Chat,
    Turn,
    content_text,
    decode_chat,
    encode_chat,
    is_chat,
    parse_chat,
    transcript,
)
from paribus.formats.table import Table, TableSource, read_table

ID_COLUMNS = ("prompt_id", "uid", "question_id")
TEXT_COLUMNS = ("prompt", "instruction", "question")
PROMPT_SCHEMA = pl.Schema(
    {
        "prompt_id": pl.String,
        "turn": pl.Int64,
        "prompt": pl.String,
        "messages": pl.String,
        "category": pl.String,
        "reference": pl.String,
    }
)

_PROMPT_COLUMNS = (*TEXT_COLUMNS, "turns", "messages")


def read_prompts(source: TableSource) -> pl.DataFrame:
    """Read a row per prompt and turn, in the file's order, with the columns of PROMPT_SCHEMA.

    `prompt` is always text. `messages` is the chat as JSON, or null for a lone user message.
    `turn` is above 1 only for a scripted follow-up, whose chat leaves a place for each of the
    model's earlier answers.
    """
    table = read_table(source, expect=_PROMPT_COLUMNS)
    if table.first_of(*_PROMPT_COLUMNS) is None:
        raise table.lacks("`prompt` column")
    prompts = prompt_columns(table, ids=(*ID_COLUMNS, "id"))
    if table.first_of(*TEXT_COLUMNS) is None:
        prompts = _scripted(table, prompts) if "turns" in table else _chats(table, prompts)
    blank = prompts["prompt"].fill_null("").str.strip_chars() == ""
    if blank.any():
        raise table.error(prompts["position"][blank.arg_true()[0]], "the prompt is empty.")
    return prompts.select(PROMPT_SCHEMA.names())


def prompt_columns(table: Table, ids: Iterable[str] = ID_COLUMNS) -> pl.DataFrame:
    """What each row says of its prompt, with the row's `position` in the table."""
    prompt, messages = _prompt_text(table)
    return pl.DataFrame(
        {
            "position": pl.int_range(table.height, eager=True),
            "prompt_id": table.optional_labels(*ids),
            "turn": [_turn_number(chat) for chat in messages],
            "prompt": prompt,
            "messages": messages,
            "category": table.optional_labels("category", "dataset"),
            "reference": table.optional_labels("reference"),
        },
        schema={"position": pl.Int64, **PROMPT_SCHEMA},
    )


def with_chats(rows: pl.DataFrame, chats: list[Chat]) -> pl.DataFrame:
    """Set each row's prompt from a chat."""
    return rows.with_columns(
        prompt=pl.Series([transcript(chat) for chat in chats], dtype=pl.String),
        messages=pl.Series([encode_chat(chat) for chat in chats], dtype=pl.String),
    )


def read_chats(table: Table, column: str) -> Iterator[Chat]:
    """Each row's chat messages."""
    for position, value in enumerate(table.values(column)):
        if not is_chat(value):
            raise table.error(position, f"`{column}` is not a list of `role` and `content` pairs.")
        yield _parsed(table, position, value)


def turn_texts(table: Table, position: int, turns: Any) -> list[str]:
    """The texts of one row's `turns`, which are strings or objects with `content`."""
    if not isinstance(turns, list) or not turns:
        raise table.error(position, "`turns` is not a list of texts.")
    try:
        return [content_text(turn) for turn in turns]
    except ValueError as error:
        raise table.error(position, f"{error}.") from error


def _parsed(table: Table, position: int, messages: list[dict[str, Any]]) -> Chat:
    try:
        return parse_chat(messages)
    except ValueError as error:
        raise table.error(position, f"{error}.") from error


def _question(table: Table, position: int, chat: Chat) -> Chat:
    if not chat or chat[-1].role != "user":
        raise table.error(position, "a prompt's last message must be the user's.")
    return chat


def _prompt_text(table: Table) -> tuple[list[str | None], list[str | None]]:
    column = table.first_of(*TEXT_COLUMNS)
    messages: list[str | None] = [None] * table.height
    if column is None:
        return list(messages), messages
    text = table.text(column)
    if column == "instruction" and "input" in table:
        text = (text + "\n\n" + table.optional_labels("input")).fill_null(text)
    prompts = text.to_list()
    if text.str.contains(r"^\s*\[").any():
        for position, value in enumerate(table.values(column)):
            if is_chat(value):
                chat = _question(table, position, _parsed(table, position, value))
                prompts[position], messages[position] = transcript(chat), encode_chat(chat)
    return prompts, messages


def _turn_number(messages: str | None) -> int:
    """A follow-up is known by the places that its chat leaves for earlier answers."""
    return 1 + sum(turn.content is None for turn in decode_chat("", messages))


def _chats(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """A `messages` column may end with an answer, which is no part of the prompt."""
    chats = [
        _question(table, position, chat[:-1] if chat[-1].role == "assistant" else chat)
        for position, chat in enumerate(read_chats(table, "messages"))
    ]
    return with_chats(rows, chats)


def _scripted(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Give each of a row's `turns` a row of its own."""
    given = table.values("reference") if "reference" in table else [None] * table.height
    positions, chats, references = [], [], []
    for position, (turns, reference) in enumerate(zip(table.values("turns"), given, strict=True)):
        by_turn = dict(enumerate(reference if isinstance(reference, list) else [reference]))
        chat: Chat = ()
        for index, text in enumerate(turn_texts(table, position, turns)):
            chat += (Turn("user", text),)
            positions.append(position)
            chats.append(chat)
            references.append(str(by_turn.get(index) or "").strip() or None)
            chat += (Turn("assistant", None),)
    return with_chats(rows[positions], chats).with_columns(
        # The id is what ties a follow-up to the turns before it.
        prompt_id=pl.col("prompt_id").fill_null((pl.col("position") + 1).cast(pl.String)),
        turn=pl.Series([(len(chat) + 1) // 2 for chat in chats]),
        reference=pl.Series(references, dtype=pl.String),
    )
