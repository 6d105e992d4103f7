"""Tables: their text, their numbers, which column holds what, and the labels in their cells."""
