package requestreply_test

import (
	"bufio"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheCallerGetsTheServicesAnswers(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	command := func(program string, arguments ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), program, arguments...)
		command.Stderr = os.Stderr
		return command
	}
	programs := t.TempDir()
	ok(command("go", "build", "-o", programs, "./service", "./caller").Run())

	// `make test-go` puts ferrymq on the path.
	server := command("ferrymq", "serve", "--memory", "--listen", "127.0.0.1:0")
	output, err := server.StdoutPipe()
	ok(err)
	ok(server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	greeting, err := bufio.NewReader(output).ReadString('\n')
	ok(err)
	url := strings.TrimSpace(strings.TrimPrefix(greeting, "listening on "))

	service := command(programs+"/service", url)
	ok(service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	printed, err := command(programs+"/caller", url, "tea", "cocoa", "soup").Output()
	ok(err)
	want := []string{"cocoa: 320 cents\n", "soup: not on the menu\n", "tea: 250 cents\n"}
	if got := slices.Sorted(strings.Lines(string(printed))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	ok(service.Process.Signal(os.Interrupt))
	ok(service.Wait())
}
