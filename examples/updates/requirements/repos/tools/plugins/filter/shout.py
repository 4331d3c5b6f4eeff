from typing import Callable


class FilterModule:
    def filters(self) -> dict[str, Callable[[str], str]]:
        return {"shout": str.upper}
