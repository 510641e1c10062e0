"""The sections of the `Hookline` facade. Reading through them never imports LangChain."""
