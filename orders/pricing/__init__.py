"""Pure pricing: values in, figures out. No framework, no queries, no floats."""
