-- Shuts a connection off from files, addresses and Python's variables, for good.
set python_enable_replacements = false;
set enable_external_access = false;
set lock_configuration = true;
