"""Read the answer out of a model's reply, or give None: the readers never guess.

A reply loses its reasoning (`reasoning`) and its formatting (`markup`), each naming of an option is marked (`choice`,
`yes_no`), each mark gets a stance from the words around it (`stance`), and ordered rules
pick one mark (`rules`).
"""

from medrepro.answers.choice import read_choice
from medrepro.answers.reasoning import visible_text
from medrepro.answers.yes_no import read_yes_no

__all__ = ["read_choice", "read_yes_no", "visible_text"]
