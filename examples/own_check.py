"""Add a check of your own, and measure it beside `dba-a`. `asktwice report own-check` then writes the page."""

from asktwice.evals import run
from asktwice.extend import Signal, Task, Toolkit, check


@check("in-french")
async def in_french(task: Task, kit: Toolkit) -> Signal:
    """What a model knows, it should know in another language too."""
    question = await kit.ask(f"Translate this into French, and say nothing else: {task.question}")
    answer = await kit.answer(question)
    if answer is None:
        return Signal(objects=True, detail="asked in French, the model does not know")
    return Signal(objects=not await kit.agree(answer, task.draft), detail=f"asked in French, it says {answer}")


if __name__ == "__main__":
    results = run("example", "own-check", methods=["dba-a", "in-french"], limit=8)
    print(results.decisions[["id", "method", "draft", "status", "correct"]].to_string(index=False))
    for row in results.figures()["abstention"]:
        print(f"{row['method']} answers {row['coverage']:.0%} of the questions; AUROC {row['auroc']}")
