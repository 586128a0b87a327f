import sys
from pathlib import Path

from stream_app.schemas import documents

for name, text in documents().items():
    Path(sys.argv[1], name).write_text(text, encoding="utf-8")
