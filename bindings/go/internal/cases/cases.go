// Package cases reads tests/cases/fields.jsonl, which every language runs.
package cases

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"ferrymq.invalid/ferrymq"
)

// Case sets one field and reads another.
type Case struct {
	Line            int
	Set, Read       ferrymq.Field
	Value, Expected string
	Travels         bool
}

// Load gives the cases of a file, but for those of JMS's own fields.
func Load(path string) ([]Case, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	fields := map[string]ferrymq.Field{}
	for number := range 256 {
		fields[ferrymq.Field(number).String()] = ferrymq.Field(number)
	}
	var cases []Case
	for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		var row [5]string
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		if strings.HasPrefix(row[0], "jms_") || strings.HasPrefix(row[2], "jms_") {
			continue
		}
		if fields[row[0]] == 0 || fields[row[2]] == 0 {
			return nil, fmt.Errorf("%s:%d: unknown field", path, i+1)
		}
		cases = append(cases, Case{i + 1, fields[row[0]], fields[row[2]], row[1], row[3], row[4] == "travels"})
	}
	return cases, nil
}

// Parse gives the value that text stands for.
func Parse(text string) (any, error) {
	kind, rest, _ := strings.Cut(text, ":")
	switch kind {
	case "none":
		return nil, nil
	case "text":
		return rest, nil
	case "bool":
		return strconv.ParseBool(rest)
	case "int":
		return strconv.ParseInt(rest, 10, 64)
	case "ulong":
		return strconv.ParseUint(rest, 10, 64)
	case "bytes":
		return hex.DecodeString(rest)
	case "uuid":
		var uuid ferrymq.UUID
		_, err := hex.Decode(uuid[:], []byte(rest))
		return uuid, err
	case "destination":
		return ferrymq.Destination(rest), nil
	case "path":
		path := ferrymq.Stream{}
		for destination := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == ',' }) {
			path = append(path, ferrymq.Destination(destination))
		}
		return path, nil
	}
	return nil, fmt.Errorf("unknown kind of value %q", kind)
}

// Check compares the field that the case reads with what it expects.
func (c Case) Check(message ferrymq.Message) error {
	expected, err := Parse(c.Expected)
	if err != nil {
		return err
	}
	value, _ := message.GetField(c.Read)
	if got, want := fmt.Sprintf("%T %#[1]v", value), fmt.Sprintf("%T %#[1]v", expected); got != want {
		return fmt.Errorf("line %d: %s is %s, not %s", c.Line, c.Read, got, want)
	}
	return nil
}
