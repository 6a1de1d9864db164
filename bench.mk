SOAK_FOR     ?= 10m
SOAK_ANSWERS ?= 1000000

.PHONY: bench soak

bench: tools ## Measure speed and memory against their targets, on an idle Linux machine
	go test -tags e2e -run '^$$' -bench . -benchmem ./test/bench
	go run ./test/bench

# The test ends itself, and each of its waits is bounded.
soak: tools ## Serve under faults for SOAK_FOR (10m), and check at least SOAK_ANSWERS answers
	go test -tags e2e -count=1 -timeout 0 -v ./test/e2e/soak -soak.for $(SOAK_FOR) -soak.answers $(SOAK_ANSWERS)
