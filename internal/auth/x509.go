package auth

import "strings"

func isX500Name(id string) bool { return strings.Contains(id, "=") }
