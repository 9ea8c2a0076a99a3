package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"neo"
)

type Input struct {
	Step, Text string
	Count      int64
	Ratio      float64
	Flag       bool
	Items      []int64
	Anything   any
}

func run(input Input) (map[string]any, error) {
	switch input.Step {
	case "types":
		var sum int64
		for _, item := range input.Items {
			sum += item
		}
		return map[string]any{
			"text": input.Text + "!", "count": input.Count + 1, "ratio": input.Ratio / 2, "flag": !input.Flag,
			"sum": sum, "anything": input.Anything,
		}, nil
	case "file", "fail":
		content, err := os.ReadFile(input.Text)
		if err == nil {
			err = os.WriteFile("out/copy.txt", content, 0o644)
			fmt.Fprintln(os.Stderr, "copied", input.Text)
		}
		if input.Step == "fail" {
			err = errors.New("it went wröng")
		}
		return map[string]any{"content": string(content)}, err
	case "http":
		headers := map[string]string{"Authorization": "Bearer " + os.Getenv("TOKEN")}
		response, err := neo.Fetch("POST", input.Text, headers, []byte("bödy"))
		return map[string]any{"status": response.Status, "body": string(response.Body)}, err
	case "capabilities":
		calls := 0
		stored := neo.Get("calls", &calls)
		stored = errors.Join(stored, neo.Set("calls", calls+1))
		shouted, ran := neo.Run([]string{"tr", "a-z", "A-Z"}, []byte(input.Text))
		prompt, read := neo.Call("assets.prompt", nil, nil)
		answer, asked := neo.Ask(input.Text, string(prompt.Body))
		goal, told := neo.Call("conversation.goal", nil, nil)
		return map[string]any{
			"calls": calls + 1, "answer": answer, "goal": string(goal.Body), "shouted": string(shouted.Stdout),
		}, errors.Join(stored, ran, read, asked, told)
	}
	for {
	}
}

func main() {
	var input Input
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		panic(err)
	}
	output, err := run(input)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	json.NewEncoder(os.Stdout).Encode(output)
}
