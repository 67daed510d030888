from tests.generated import generated_files
from tests.support.tools import ROOT

for name, content in generated_files().items():
    path = ROOT / name
    if not path.exists() or path.read_text(encoding="utf-8") != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
        print(f"wrote {name}")
