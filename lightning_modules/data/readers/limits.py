"""Limits far above real use, so that a wrong or hostile file is refused in little memory."""

LINE_CHARACTERS = 1_000_000
SENTENCE_CHARACTERS = 100_000
FILE_BYTES = 64 * 2**30
"""After decompression."""
EXPANSION = 500
"""Text compresses 3 to 10 times. The ratio is checked only beyond `WHOLE_FILE_BYTES`."""
WHOLE_FILE_BYTES = 64 * 2**20
"""For what has to be held in memory at once."""
WORKBOOK_BYTES = 2**30
"""After decompression."""
NESTING = 200
FOLDER_ENTRIES = 20_000
