"""`asktwice plan`."""





def command(question: str) -> None:
    """Write a plan."""
