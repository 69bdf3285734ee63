"""From the files that people have to raw sentence pairs.

`datasets`' own loaders shift lines at a lone CR or a quote and turn "NA" and "007" into values, so
text is read here. `layout` finds a folder's splits and `formats` hands each to its reader.
Tables of results are read here too: `delimited_text`, `workbook` and `json_rows` serve both.
"""
