"""The evidence behind a leaderboard or a comparison."""
