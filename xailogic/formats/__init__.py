"""Reading data files, and the files of logical models.

A data file becomes raw `sheets`, then a `layout` of a model's columns, and then `tables` or a
`population`. Model files are read by `saved` (JSON), `facts` (ASP), `dimacs` and `nnf`.
"""
