package config

// A CommandLine is a program and its arguments. Unlike other lists, a project's replaces the home's.
type CommandLine []string

// A LanguageServer adds a language, or changes a built-in one of the same name.
type LanguageServer struct {
	// Command must speak on standard input and output.
	Command    CommandLine `yaml:"command"`
	Extensions []string    `yaml:"extensions"`
	// Roots are the names of files that mark the top of a project.
	Roots   []string `yaml:"roots"`
	Enabled *bool    `yaml:"enabled"`
}
