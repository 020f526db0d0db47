import json
import sys
from pathlib import Path

losses = [json.loads(path.read_text())["loss"] for path in Path("results").glob("*.json")]
Path("verdict.txt").write_text(str(max(losses) < float(sys.argv[1])))
