"""Who follows what happens here through LangChain."""

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler, Callbacks
from langchain_core.runnables.config import var_child_runnable_config


def listeners(own: Callbacks = None, verbose: bool = False) -> list[BaseCallbackHandler]:
    """The callbacks of the caller, any tracer, and a model's `own`."""
    inherited = (var_child_runnable_config.get() or {}).get("callbacks")
    return AsyncCallbackManager.configure(inherited, own, verbose).handlers
