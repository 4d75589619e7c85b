"""For overhead.py: 256 loops that `solve` with `cot`, in one SQLite store. Usage: URL QUESTIONS STORE."""

import asyncio
import sys

from evothought import connect, solve


async def main(url: str, questions: int, store: str) -> None:
    model, numbers = connect(url, concurrency=256), iter(range(questions))

    async def agent() -> None:
        for number in numbers:
            await solve(f"Question {number}?", "cot", model=model, store=store)

    await asyncio.gather(*(agent() for _ in range(256)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
