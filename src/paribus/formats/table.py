from os import PathLike as _PathLike

PathLike = str | _PathLike[str]
FORMULA_START = r"'*[=+\-@\t\r]"
