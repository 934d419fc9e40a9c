"""Makes users' labels safe to show."""


def one_line(text: str) -> str:
    """Text with no line breaks, and no control characters for a terminal to obey."""
    text = " ".join(line.strip() for line in text.splitlines())
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
