//go:build wasip1

// Package neo gives a neuro in Go its HTTP, model, store and the rest. Each needs its right in neuro.toml.
package neo

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"strconv"
	"unsafe"
)

// Response is a whole HTTP response. Its headers' names are in lower case.
type Response struct {
	Status  int
	Headers map[string]string
	Body    []byte
}

// Output is how a program on the host ended.
type Output struct {
	// ExitCode is -1 if a signal ended it.
	ExitCode       int
	Stdout, Stderr []byte
}

//go:wasmimport neo send
func send(request unsafe.Pointer, length uint32, timeoutMs int64, replyLength unsafe.Pointer) uint32

//go:wasmimport neo receive
func receive(buffer unsafe.Pointer, length uint32) uint32

// Fetch sends one request, and follows no redirect.
func Fetch(method, url string, headers map[string]string, body []byte) (Response, error) {
	request := field(field(nil, []byte(method)), []byte(url))
	request = binary.LittleEndian.AppendUint32(request, uint32(len(headers)))
	for name, value := range headers {
		request = field(field(request, []byte(name)), []byte(value))
	}
	request = field(request, body)

	var length uint32
	code := send(unsafe.Pointer(&request[0]), uint32(len(request)), -1, unsafe.Pointer(&length))
	reply := make([]byte, length)
	receive(unsafe.Pointer(unsafe.SliceData(reply)), length)
	if code != 0 {
		return Response{}, errors.New(string(reply))
	}
	take := func(count uint32) (taken []byte) {
		taken, reply = reply[:count], reply[count:]
		return taken
	}
	number := func() uint32 { return binary.LittleEndian.Uint32(take(4)) }
	response := Response{Status: int(number()), Headers: map[string]string{}}
	for count := number(); count > 0; count-- {
		name := string(take(number()))
		response.Headers[name] = string(take(number()))
	}
	response.Body = take(number())
	return response, nil
}

func field(to, content []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(content))), content...)
}

// Call calls one of Neo's own functions by name. Its status is 404 if there is nothing to give.
func Call(function string, arguments map[string]string, body []byte) (Response, error) {
	response, err := Fetch("POST", "neo:"+function, arguments, body)
	if err == nil && response.Status == 400 {
		err = errors.New(string(response.Body))
	}
	return response, err
}

// Ask asks the model one question. The system prompt may be empty.
func Ask(question, system string) (string, error) {
	messages := []map[string]string{{"role": "system", "text": system}, {"role": "user", "text": question}}
	if system == "" {
		messages = messages[1:]
	}
	request, _ := json.Marshal(map[string]any{"messages": messages})
	completion, err := Call("model.ask", nil, request)
	for err == nil {
		var next Response
		var piece struct {
			Text      string
			ToolCalls []any `json:"tool_calls"`
		}
		next, err = Call("model.next", map[string]string{"completion": string(completion.Body)}, nil)
		if err == nil && json.Unmarshal(next.Body, &piece) == nil && piece.ToolCalls != nil {
			return piece.Text, nil
		}
	}
	return "", err
}

// Get reads a stored value as JSON. If there is none, it leaves value as it is.
func Get(key string, value any) error {
	response, err := Call("store.get", map[string]string{"key": key}, nil)
	if err != nil || response.Status == 404 {
		return err
	}
	return json.Unmarshal(response.Body, value)
}

// Set stores a value as JSON. It is kept if the call succeeds.
func Set(key string, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = Call("store.set", map[string]string{"key": key}, encoded)
	}
	return err
}

// Run runs a program on the host, with no shell.
func Run(argv []string, stdin []byte) (Output, error) {
	encoded, _ := json.Marshal(argv)
	response, err := Call("commands.run", map[string]string{"argv": string(encoded), "timeout-ms": "null"}, stdin)
	if err != nil {
		return Output{}, err
	}
	end, _ := strconv.Atoi(response.Headers["stdout-bytes"])
	exitCode, err := strconv.Atoi(response.Headers["exit-code"])
	if err != nil {
		exitCode = -1
	}
	return Output{exitCode, response.Body[:end], response.Body[end:]}, nil
}
