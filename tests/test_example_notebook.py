from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tokenloom import load_tokenizer

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_notebook_does_the_whole_job_without_streamlit(tmp_path):
    notebook = nbformat.read(EXAMPLES / "choosing-a-tokenizer.ipynb", as_version=4)
    last = nbformat.v4.new_code_cell("import sys; assert 'streamlit' not in sys.modules")
    notebook.cells.append(last)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    drawings = [data["text/html"] for data in results if "tl-card" in data.get("text/html", "")]
    assert len(drawings) == 6
    assert not any("http" in drawing for drawing in drawings)
    assert load_tokenizer(tmp_path / "my-tokenizer").encode("ret\n")


@pytest.mark.transformers
@pytest.mark.parametrize("name", ["training-on-machine-code", "training-a-chat-model"])
def test_a_notebook_goes_from_files_to_a_falling_loss(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("assert after < before - 0.3, (before, after)"))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("The validation loss fell" in output.get("text", "") for output in outputs)
