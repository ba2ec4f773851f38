"""The built-in methods. Each is an async function over a cursor; its keyword parameters are its settings."""
