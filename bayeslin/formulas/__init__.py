"""Model formulas, such as `low ~ age * smoke + C(race)`.

Text becomes a tree (`parsing`), the tree becomes terms (`terms`), and the terms learn their levels,
knots and scalings from a table (`learning`). The result, a `Formula`, is plain data that any rows
can be coded by (`coding`).
"""
