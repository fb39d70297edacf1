package ferrymq_test

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

// guarded starts a server that takes s3cret from the user ann, as a password or a token.
func guarded(t *testing.T) *server {
	hash := exec.Command("ferrymq", "hash-password", "--iterations", "4096")
	hash.Stdin = strings.NewReader("s3cret")
	digest := strings.TrimSpace(string(must(hash.Output())))
	return serve(t, "--users", file(t, "users.toml", "[[user]]\nname = 'ann'\npassword_hash = '"+digest+"'\n"))
}

func asAnn(t *testing.T, server *server, provider ferrymq.TokenProvider) (*ferrymq.Client, error) {
	return ferrymq.Connect(t.Context(), server.url, ferrymq.WithUser("ann"), ferrymq.WithTokenProvider(provider))
}

func TestRestartIsReportedAndRenamesWhatIsTemporary(t *testing.T) {
	server := serve(t)
	f := on(t, server.url, ferrymq.WithMaxReconnectDelay(50*time.Millisecond))
	equal(t, failure(f.client.NextChange(f.within(10*time.Millisecond))), context.DeadlineExceeded)
	inbox := must(f.client.TemporaryQueue(f.ctx))
	name := inbox.Destination()
	consumer := f.subscribe(name)
	server.stop()
	server.start()
	lost, restored := must(f.client.NextChange(f.ctx)), must(f.client.NextChange(f.ctx))
	equal(t, []any{lost.Kind, restored.Kind, restored.Err}, []any{ferrymq.ChangeInterrupted, ferrymq.ChangeRestored, nil})
	fails(t, lost.Err, ferrymq.ErrConnection, "")
	equal(t, strings.Contains(restored.Address, server.address), true)
	f.publish(name, "again")
	f.expect(consumer, "again")
	equal(t, inbox.Destination() != name, true)
}

func TestProviderIsAskedBeforeEachAttemptUntilItFails(t *testing.T) {
	var asked atomic.Int32
	server := guarded(t)
	client := must(asAnn(t, server, func(context.Context) (string, error) {
		if asked.Add(1) > 1 {
			return "", errors.New("the vault is sealed")
		}
		return "s3cret", nil
	}))
	defer client.Dispose()
	collect()
	server.stop()
	equal(t, must(client.NextChange(t.Context())).Kind, ferrymq.ChangeInterrupted)
	last := must(client.NextChange(t.Context()))
	equal(t, last.Kind, ferrymq.ChangeFailed)
	fails(t, last.Err, ferrymq.ErrUnauthorized, "the vault is sealed")
	fails(t, failure(client.NextChange(t.Context())), ferrymq.ErrUnauthorized, "")
}

func TestBadProviderFailsTheConnect(t *testing.T) {
	server := guarded(t)
	for token, words := range map[string]string{"wrong": "", "a\x00b": "NUL", "\xff": "UTF-8"} {
		_, err := asAnn(t, server, func(context.Context) (string, error) { return token, nil })
		fails(t, err, ferrymq.ErrUnauthorized, words)
	}
	_, err := asAnn(t, server, func(context.Context) (string, error) { panic("no vault") })
	fails(t, err, ferrymq.ErrUnauthorized, "no vault")
	fails(t, failure(asAnn(t, server, nil)), ferrymq.ErrInvalidArgument, "needs a function")
}

func TestProviderThatRefersToItsClientDoesNotKeepIt(t *testing.T) {
	contexts := make(chan context.Context, 1)
	func() {
		var client atomic.Pointer[ferrymq.Client]
		client.Store(must(asAnn(t, guarded(t), func(ctx context.Context) (string, error) {
			runtime.KeepAlive(client.Load())
			contexts <- ctx
			return "s3cret", nil
		})))
	}()
	ctx := <-contexts
	eventually(t, "the client is collected, and its provider's context ends", func() bool {
		runtime.GC()
		return ctx.Err() != nil
	})
}

func TestEachWayToNameABrokerReachesIt(t *testing.T) {
	server, stopped := serve(t), serve(t)
	stopped.stop()
	host, port, _ := net.SplitHostPort(server.address)
	on(t, "failover:("+stopped.url+","+server.url+")").publish("orders", "failover")
	on(t, "", ferrymq.WithHost(host), ferrymq.WithPort(must(strconv.Atoi(port)))).publish("orders", "host")
	jndi := file(t, "jndi.properties", "connectionfactory.shop = "+server.url+"\nqueue.Orders = orders\n")
	on(t, "jndi:"+jndi).publish("jndi:Orders", "jndi")
	on(t, server.url).holds("orders", "failover", "host", "jndi")
}

func TestTLSTrustsTheGivenAuthority(t *testing.T) {
	pem, key := file(t, "server.pem", ""), file(t, "server.key", "")
	request := strings.Fields(`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test
		-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1`)
	ok(t, exec.Command("openssl", append(request, "-out", pem, "-keyout", key)...).Run())
	server := serveAt(t, "amqps://127.0.0.1:0", "--tls-certificate", pem, "--tls-key", key)
	on(t, server.url, ferrymq.WithTLSCaFile(pem)).send("private")
	_, err := ferrymq.Connect(t.Context(), server.url)
	equal(t, strings.Contains(err.Error(), "certificate"), true)
}
