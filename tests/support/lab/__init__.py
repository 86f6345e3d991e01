"""Two more jobs, on models with every awkward kind of relation and result.

In this process, use the `lab` fixture. For real workers, use `lab_stack`.
"""
