"""One file per public function: load paths, wire up models and the store."""
