"""Web, WebHook and Azure Function. A run that makes no call loads only `handlers` and `local`."""
