package main

import (
	"encoding/json"
	"fmt"
	"os"
)

type Input struct {
	Name string `json:"name"`
}

type Output struct {
	Reply string `json:"reply"`
}

func run(input Input) (Output, error) {
	return Output{Reply: fmt.Sprintf("Hello, %s!", input.Name)}, nil
}

// The params come on stdin and the output goes to stdout, so write logs to stderr.
func main() {
	var input Input
	check(json.NewDecoder(os.Stdin).Decode(&input))
	output, err := run(input)
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(output))
}

func check(err error) {
	if err != nil {
		json.NewEncoder(os.Stdout).Encode(map[string]string{"message": err.Error()})
		os.Exit(1)
	}
}
