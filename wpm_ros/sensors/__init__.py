"""The kinds of sensor, one folder each. `kinds` lists them."""
