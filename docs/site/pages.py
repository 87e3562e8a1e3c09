"""MkDocs hooks that make the pages which are not files under docs/, and point the links at them."""

import os
import re
import sys
from base64 import b64decode
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import nbformat
from mkdocs.structure.files import File
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
sys.path[:0] = [str(ROOT), str(DOCS / "site")]

import reference  # noqa: E402

_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?P<target>[\w./-]+)(?P<anchor>#[\w-]*)?\)", re.DOTALL)


def on_files(files, config):
    pages = {file.src_uri: file.content_string for file in files.documentation_pages()}
    pages |= reference.pages(pages["reference.md"])
    images = {}
    for path in sorted(DOCS.glob("notebooks/*.ipynb")):
        pages[f"notebooks/{path.stem}.md"] = _notebook(path, config.extra["run_notebooks"], images)

    sources = set()
    pages = {uri: _relinked(text, (DOCS / uri).parent, uri, sources) for uri, text in pages.items()}
    pages["index.md"] = _relinked((ROOT / "README.md").read_text("utf-8"), ROOT, "index.md", sources)
    for path in sources:
        pages[f"source/{path}.md"] = f"# {path}\n\n" + _fenced((ROOT / path).read_text("utf-8"), path.suffix[1:])

    for file in files.documentation_pages():
        file.content_string = pages.pop(file.src_uri)
    for uri, content in (pages | images).items():
        files.append(File.generated(config, uri, content=content))


def on_page_markdown(markdown, page, **_):
    """GitHub needs a bar in a table's code to be escaped, and Python-Markdown would show the backslash."""

    def unescaped(row):
        return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])

    return re.sub(r"^\|.*", unescaped, markdown, flags=re.MULTILINE)


def _relinked(text, folder, uri, sources):
    """The links of a file in `folder`, for the page at `uri`. Those to the project's code are added to `sources`."""

    def relink(link):
        if not link["target"] or link["target"].startswith("./"):
            return link[0]
        path = Path(os.path.normpath(folder / link["target"]))
        if path == ROOT / "README.md":
            page = "index.md"
        elif path.is_relative_to(DOCS):
            page = (path.with_suffix(".md") if path.suffix == ".ipynb" else path).relative_to(DOCS)
        elif path.is_file():
            sources.add(source := PurePosixPath(path.relative_to(ROOT).as_posix()))
            page = f"source/{source}.md"
        else:
            return link[0]  # MkDocs reports it
        return f"]({Path(os.path.relpath(page, Path(uri).parent)).as_posix()}{link['anchor'] or ''})"

    return _LINK.sub(relink, text)


def _notebook(path, run, images):
    """A notebook as Markdown. Its pictures are added to `images`."""
    notebook = nbformat.read(path, 4)
    if run:
        _run(notebook)
    parts = []
    for cell in notebook.cells:
        parts.append(_fenced(cell.source, "python") if cell.cell_type == "code" else cell.source)
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text", "")})
            if "image/png" in data:
                name = f"{path.stem}-{len(images)}.png"
                images[f"notebooks/{name}"] = b64decode(data["image/png"])
                width = output.metadata.get("image/png", {}).get("width", "")
                parts.append(f'<img src="{name}" width="{width}" alt="The figure that the code above draws">')
            elif "text/html" in data:
                parts.append(f'<div class="output">{data["text/html"]}</div>')
            elif output.get("name") != "stderr":
                parts.append(_fenced(data["text/plain"], "{.text .output .no-copy}"))
    return "\n\n".join([*parts, f"[Download this notebook](./{path.name})"])


def _run(notebook):
    """In a temporary folder, since a notebook writes files."""
    with TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()


def _fenced(code, language):
    return f"````{language}\n{code.rstrip()}\n````"
