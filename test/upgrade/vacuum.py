"""Copies an SQLite database without what was deleted from it. Usage: vacuum.py SOURCE TARGET"""

import sqlite3
import sys

source, target = sys.argv[1:]
sqlite3.connect(source).execute("vacuum into ?", [target])
