from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tokenloom import load_tokenizer

NOTEBOOK = Path(__file__).parents[1] / "examples/choosing-a-tokenizer.ipynb"


def test_the_notebook_does_the_whole_job_without_streamlit(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    last = nbformat.v4.new_code_cell("import sys; assert 'streamlit' not in sys.modules")
    notebook.cells.append(last)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    drawings = [data["text/html"] for data in results if "tl-card" in data.get("text/html", "")]
    assert len(drawings) == 6
    assert not any("http" in drawing for drawing in drawings)
    assert load_tokenizer(tmp_path / "my-tokenizer").encode("ret\n")
