import re
import shlex
from fractions import Fraction

import pytest
import yaml

from sparehost.cli.main import commands
from sparehost.config.load import load_settings
from sparehost.model.policy import Policy
from tests.support.commands import plan as plan_json
from tests.support.planning import plan, statuses
from tests.support.rabbitmq import PERMISSIONS
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]


def first_yaml(page):
    return re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def test_every_link_leads_somewhere():
    broken = [
        (page.name, path.name, anchor)
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_index_lists_every_page():
    """The runbooks are listed with their alerts."""
    readme, index = ROOT / "README.md", ROOT / "docs" / "README.md"
    listed = {path for page in (index, ROOT / "docs" / "reference" / "alerts.md") for path, _ in links(page)}
    assert index in {path for path, _ in links(readme)}
    assert not set(PAGES) - listed - {readme, index}


def test_every_page_that_the_code_names_exists():
    sources = [ROOT / "Makefile", *(ROOT / "exporter").rglob("*.py"), *(ROOT / "dashboard").rglob("*.py")]
    named = {name for source in sources for name in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert named
    assert not [name for name in named if not (ROOT / name).exists()]


def command_lines(text):
    """The arguments of each `sparehost ...` in a shell block or in inline code."""
    shell = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    lines = shell.replace("\\\n", " ").splitlines()
    lines += re.findall(r"^\$ .*", text, re.MULTILINE) + re.findall(r"`(sparehost [^`]+)`", text)
    starts = r"(?:^\s*|^\$ |/bin/|-- )sparehost ([^|>]+)"
    return [shlex.split(found[1], comments=True) for line in lines if (found := re.search(starts, line))]


def flags_of(command):
    return {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}


def unknown_words(arguments):
    name, *rest = arguments
    if name not in commands.commands:
        return [name]
    return [word for word in rest if word.startswith("-") and word not in flags_of(commands.commands[name])]


def test_every_command_line_names_a_command_and_flags_that_exist():
    lines = [(page.name, line) for page in PAGES for line in command_lines(page.read_text()) if line[0] != "COMMAND"]
    assert {line[0] for _, line in lines} >= set(commands.commands)
    assert not [(page, line) for page, line in lines if unknown_words(line)]


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("Run `sparehost suggest`.", "suggest"),
        ("```console\n$ sparehost plan --force\n```", "--force"),
        ("```sh\n   sparehost run --hold all \\\n  --drian all  # --comment\n```", "--drian"),
        ("```sh\nsudo -u sparehost /opt/sparehost/bin/sparehost doctor --all\n```", "--all"),
        ("```sh\nkubectl -n x exec deployment/sparehost -- sparehost acept\n```", "acept"),
    ],
)
def test_a_wrong_command_or_flag_is_noticed(text, unknown):
    assert [unknown_words(line) for line in command_lines(text)] == [[unknown]]


def test_every_flag_in_the_text_exists():
    known = {flag for command in commands.commands.values() for flag in flags_of(command)}
    named = {flag for page in PAGES for flag in re.findall(r"`(--[a-z][a-z-]*)", page.read_text())}
    assert named - known == {"--build-arg"}  # Docker's.


def test_the_guide_gives_the_broker_permissions_that_the_tests_use():
    granted = " ".join(f"'{PERMISSIONS['sparehost'][right]}'" for right in ("configure", "write", "read"))
    assert f"set_permissions sparehost {granted}" in (ROOT / "docs" / "guides" / "notifications.md").read_text()


def test_the_examples_work(tmp_path):
    assert statuses(plan(yaml.safe_load(first_yaml("reference/fleet-file.md")))) == {"a": "protected", "b": "spare"}
    assert set(statuses(plan_json(ROOT / "docs" / "examples" / "fleet.yaml")).values()) >= {"protected", "unprotected"}
    (config := tmp_path / "config.yaml").write_text(first_yaml("reference/settings.md"))
    assert load_settings(config, {}, {}).minimum == 2


def test_the_table_of_spare_counts_is_true():
    rows = [line.split("|")[2:-1] for line in (ROOT / "docs" / "start" / "concepts.md").read_text().splitlines()]
    sizes, _, *counts = [[cell.strip() for cell in row] for row in rows if len(row) == 7]
    for row, policy in zip(counts, (Policy(), Policy(minimum=2), Policy(Fraction(1, 4))), strict=True):
        assert row == [str(policy.spare_count(int(size))) for size in sizes]


def test_every_file_and_name_on_the_architecture_page_exists():
    page, package = (ROOT / "docs" / "design" / "architecture.md").read_text(), ROOT / "exporter" / "sparehost"
    quoted = re.findall(r"`([\w./]+)`", page)
    paths = [name for name in quoted if re.search(r"\w(/|\.py$)", name) and not name.startswith("/")]
    assert paths and not [path for path in paths if not ((package / path).exists() or (ROOT / path).exists())]
    source = "".join(path.read_text() for path in package.rglob("*.py"))
    defined = set(re.findall(r"(?:class|def) (\w+)", source))
    names = [name for name in quoted if name not in paths and re.match(r"[A-Z]|\w+_\w+$", name)]
    assert names and not [name for name in names if not defined.issuperset(name.split("."))]
