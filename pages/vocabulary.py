from tokenloom import ui

ui.start_page("Vocabulary")
