"""Who answers "where could this VM go?": Cortex, or the built-in rules."""
