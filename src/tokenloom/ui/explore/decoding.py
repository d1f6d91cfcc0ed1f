"""Pasted ids as text or, for LODA, as programs."""

from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.pasted_ids import samples_in
from tokenloom.views.cards import card_html, facts_html, notes_html
from tokenloom.views.characters import text_html


def decoded_html(tokenizer: Tokenizer, typed: str, domain: str, whitespace: bool) -> str:
    samples = samples_in(typed)
    body = facts_html({"samples": len(samples), "tokens": sum(map(len, samples))})
    if domain == "loda" and tokenizer.domain != "assembly":
        # Imported late, as it brings pyarrow with it.
        from tokenloom.datasets import decode_programs

        valid, rejected = decode_programs(tokenizer, samples)
        blocks = [("A valid program:", False, program) for program in valid]
        blocks += [(f"Not a valid program: {bad.reason}", True, bad.text) for bad in rejected]
        shown = "".join(
            notes_html([verdict], warning=is_bad) + _block(program, whitespace)
            for verdict, is_bad, program in blocks
        )
    else:
        texts = (tokenizer.restore(tokenizer.decode(ids)) for ids in samples)
        shown = "".join(_block(text, whitespace) for text in texts)
    empty = '<p class="tl-empty">Paste ids to see the text that they stand for.</p>'
    body += f'<div class="tl-text">{shown}</div>' if shown else empty
    return card_html(tokenizer.name, body, kind=f"{tokenizer.vocab_size:,} entries")


def _block(text: str, whitespace: bool) -> str:
    return f'<div class="tl-decoded">{text_html(text, whitespace=whitespace)}</div>'
