CARGO ?= cargo

.PHONY: help demo test e2e lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-8s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Judge a few CSRs on a throw-away control plane
	@$(CARGO) test --locked --test demo

test: ## Run the unit, property and real-API-server tests; needs no root
	$(CARGO) test --locked --workspace

e2e: ## Run real kubelets in private namespaces; needs root, containerd and runc
	$(CARGO) test --locked --test e2e

lint: ## Run rustfmt, clippy and shellcheck
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- --deny warnings
	$(CARGO) clippy --locked --workspace --test demo --test e2e -- --deny warnings
	git grep -lzE '^#!.*(/|env )(ba)?sh$$' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck
