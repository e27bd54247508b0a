"""Checks that docs/reference.md has every public name, and that the manual's relative links resolve."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include" / "symx"
REFERENCE = ROOT / "docs" / "reference.md"
CODE_SPAN = r"`([^`\n]+)`"


def collapse(pattern, replacement, text):
    """Replaces nested matches, from the inside out."""
    count = 1
    while count:
        text, count = re.subn(pattern, replacement, text)
    return text


def names_in(statement):
    """What one declaration names. Its parentheses have become `@`."""
    if operator := re.search(r"\boperator\s*([^\s@]*)", statement):
        # Calls and subscripts have no spelling of their own, and every class has assignment.
        return [] if operator[1] in ("", "[]", "=") else [operator[1]]
    statement = collapse(r"<[^<>]*>|\[[^][]*\]|\brequires\s*@", " ", statement)
    if re.fullmatch(r"\s*(friend\s+)?(class|struct)\s+[\w:]+\s*", statement):
        return []
    declarators = re.split("[=@]", statement)[0]
    return re.findall(r"(\w+)\s*(?:,|$)", declarators)


def public_names(source):
    """Leaves out `detail`, private members, parameters and whatever is inside a function."""
    source = re.sub(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', " ", source, flags=re.DOTALL)
    names = re.findall(r"^#define (\w+)[ (]", source, flags=re.MULTILINE)
    source = re.sub(r"^#.*|\[\[.*?\]\]|\bSYMX_API\b", " ", source, flags=re.MULTILINE)
    source = collapse(r"\([^()]*\)", "@", source)

    scopes = ["public"]
    for statement, end in re.findall(
        r"(.*?)([{};]|\b(?:public|protected|private):)", source, flags=re.DOTALL
    ):
        inner = "hidden"
        if end.endswith(":"):
            if scopes[-1] != "hidden":
                scopes[-1] = end[:-1]
        elif scopes[-1] == "enum":
            names += re.findall(r"(?:^|,)\s*(\w+)", statement)
        elif scopes[-1] == "public":
            head = collapse(r"<[^<>]*>", " ", statement)
            if end == "{" and re.match(r"\s*(namespace|extern)\b", head):
                inner = "hidden" if "detail" in head else "public"
            elif end == "{" and (kind := re.search(r"\b(enum|class|struct)\s+(?:class\s+)?(\w+)", head)):
                if kind[2] != "std":
                    names.append(kind[2])
                    inner = {"enum": "enum", "class": "private", "struct": "public"}[kind[1]]
            else:
                names += names_in(statement)
        if end == "{":
            scopes.append(inner)
        elif end == "}":
            scopes.pop()
    return sorted(set(names))


def missing_names():
    """A name must be in code font, under a heading that names its header."""
    sections = re.findall(r"^## (.*)((?:\n(?!## ).*)*)", REFERENCE.read_text("utf-8"), flags=re.MULTILINE)
    for header in sorted(HEADERS.rglob("*.h*")):
        title = f"`{header.relative_to(HEADERS)}`"
        text = "".join(body for heading, body in sections if title in heading)
        code = " ".join(re.findall(CODE_SPAN, text)).replace("\\|", "|")
        words = set(re.findall(r"\w+|[-+*/%!~&|^<>=]+", code))
        names = public_names(header.read_text("utf-8"))
        if not names and header.name != "symx.hpp":
            yield f"{Path(__file__).name} finds no names in {title}"
        for name in names:
            if name not in words:
                yield f"docs/reference.md lacks `{name}` under {title}"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for link in re.findall(r"\]\(([^)\s:]+)\)", re.sub(CODE_SPAN, "", prose_of(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (
                anchor and target.suffix == ".md" and anchor not in anchors_of(target)
            ):
                yield f"{page.relative_to(ROOT)} has a broken link to {link}"


if __name__ == "__main__":
    sys.exit("\n".join([*missing_names(), *broken_links()]) or 0)
