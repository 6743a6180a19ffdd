"""Users' files, in whatever form they were exported, as a stream of rows; and back.

`reading` opens a file as a `table.Table`, `roles` finds the text and the label in it, and
`writing` writes rows out. The other modules each serve one format or one guess.
"""
