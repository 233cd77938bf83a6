"""Statistics."""


class Statistics: ...
