# Real servers for the tests, from conda-forge. They go in .lab/, which git ignores.
LAB_PACKAGES := kubernetes-server=1.34 kubernetes-client=1.34 etcd coredns kubernetes-helm kustomize traefik postgresql redis-server
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
ALERTMANAGER_TEMPLATES := share/prometheus/alertmanager
FUZZ_SECONDS := 60
PYTHON_SCRIPTS := tests/canaryd/flags/application.py tests/canaryd/support/mail_server.py
PYTHON_REQUIREMENTS := tests/requirements.txt
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PLATFORM := $(shell uname -s | tr A-Z a-z)-$(shell uname -m)
BINARY := target/release/canaryd
DIST := dist
ARCHIVE := canaryd-$(VERSION)-$(PLATFORM)
SHELL_SCRIPTS = $(shell git grep -lE '^\#!.*(/|env )(ba)?sh$$' -- ':!*.md' ':!*.rs')

define WARN_OF_NO_LAB
printf '%s\n' '' '****************************************************************************' \
	'SKIPPED: tests that need kube-apiserver, etcd, kubectl, helm or CoreDNS,' \
	'unless those are on the PATH. To run them, install micromamba, mamba or' \
	'conda, and run "make test" again.' \
	'****************************************************************************' '' >&2
endef

.PHONY: help bench build fmt fuzz generate lint lint-page lint-python test lab lab-conda lab-prometheus lab-python
.PHONY: check-version dist dist-binary dist-chart dist-checksums dist-deb dist-image

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build target/release/canaryd
	cargo build --release --locked

fmt: ## Format the code
	cargo fmt

generate: ## Write crds/ anew from the types
	cargo run --quiet -- crds --output-dir crds

lint: lint-page lint-python ## Check formatting, and run clippy, shellcheck, ESLint, tsc, ruff and mypy
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck $(SHELL_SCRIPTS)

lint-page: .ci/page/node_modules
	$</.bin/eslint --config .ci/page/eslint.config.js --max-warnings 0 src/publish/page/page.js
	$</.bin/tsc --project .ci/page

.ci/page/node_modules: .ci/page/package-lock.json
	cd .ci/page && npm ci --ignore-scripts --no-audit --no-fund && touch node_modules

lint-python: lab-python
	.lab/python/bin/ruff format --no-cache --check $(PYTHON_SCRIPTS)
	.lab/python/bin/ruff check --no-cache $(PYTHON_SCRIPTS)
	.lab/python/bin/python -m mypy --strict --cache-dir=/dev/null $(PYTHON_SCRIPTS)

test: lab ## Run every test, against real servers on loopback
	cargo test --locked
	@[ -n "$(CONDA)" ] || [ -d .lab/conda-meta ] || $(WARN_OF_NO_LAB)

bench: lab ## Measure the release build; ONLY="cpu soak" chooses benchmarks
	cargo bench --locked --bench canaryd -- $(ONLY)

# The code has no `unsafe`, so no sanitizer is needed, and with it no nightly compiler.
fuzz: ## Fuzz each parser for FUZZ_SECONDS; needs cargo-fuzz
	cp Cargo.lock fuzz/
	for target in $(notdir $(wildcard fuzz/seeds/*)); do \
		mkdir -p fuzz/corpus/$$target && \
		cargo fuzz run --sanitizer none --codegen-units 16 $$target fuzz/corpus/$$target fuzz/seeds/$$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=20 || exit 1; \
	done

dist: ## Write all the files of a release to dist/
	rm -rf "$(DIST)"
	$(MAKE) check-version dist-binary dist-deb dist-image dist-chart
	$(MAKE) dist-checksums

check-version: ## Check that the crate, the chart and TAG, if it is given, have one version
	grep -qx 'version: $(VERSION)' chart/Chart.yaml
	grep -qx 'appVersion: $(VERSION)' chart/Chart.yaml
	[ -z "$$TAG" ] || [ "$$TAG" = v$(VERSION) ]

dist-binary: build ## The binary, as a tar archive
	mkdir -p "$(DIST)"
	tar --create --gzip --owner=0 --group=0 --file "$(DIST)/$(ARCHIVE).tar.gz" --transform 's,^,$(ARCHIVE)/,S' \
		LICENSE README.md docs checks dashboards chart crds packaging/canaryd.* --directory $(dir $(BINARY)) canaryd

dist-deb: build ## The Debian package; needs dpkg-dev
	packaging/deb.sh $(BINARY) "$(DIST)"

dist-image: build ## The image, as an OCI archive; needs buildah, which is given BUILDAH_FLAGS
	mkdir -p "$(DIST)"
	packaging/image.sh $(BINARY) localhost/canaryd:$(VERSION) "$(DIST)/$(ARCHIVE).oci.tar" $(BUILDAH_FLAGS)

dist-chart: ## The Helm chart; needs helm
	PATH="$(CURDIR)/.lab/bin:$$PATH" helm package chart --destination "$(DIST)"

dist-checksums: ## SHA256SUMS, of the files in dist/
	cd "$(DIST)" && sha256sum canaryd* > SHA256SUMS

lab: lab-prometheus lab-python ## Install the servers that the tests start in .lab/

lab-conda:
ifeq ($(CONDA),)
	@[ -d .lab/conda-meta ] || $(WARN_OF_NO_LAB)
else
	@if [ "$$(cat .lab/packages 2>/dev/null)" != "$(LAB_PACKAGES)" ]; then \
		if [ -d .lab/conda-meta ]; then verb=install; else verb=create; rm -rf .lab; fi; \
		"$(CONDA)" $$verb --yes --quiet --prefix "$(CURDIR)/.lab" \
			--override-channels --channel conda-forge $(LAB_PACKAGES) && \
		echo "$(LAB_PACKAGES)" > .lab/packages; \
	fi
endif

# conda-forge has no promtool, so Debian's packages are unpacked, which needs no root. Newer releases
# have promtool in a package of its own. It comes second because conda refuses a folder in use.
# Debian's Alertmanager has the path of its templates compiled in. "/usr" and ".lab" are of one length,
# so the copy is pointed at .lab/, and runs from this folder.
lab-prometheus: lab-conda
	@export PATH="$(CURDIR)/.lab/bin:$$PATH"; \
	for program in prometheus promtool prometheus-alertmanager; do \
		command -v $$program >/dev/null && continue; \
		scratch=$$(mktemp -d); \
		(cd "$$scratch" && apt-get download $$program && dpkg-deb --extract ./*.deb . && \
			LC_ALL=C sed -i 's|/usr/$(ALERTMANAGER_TEMPLATES)|.lab/$(ALERTMANAGER_TEMPLATES)|g' usr/bin/* && \
			mkdir -p "$(CURDIR)/.lab" && cp -R usr/bin usr/share "$(CURDIR)/.lab") || \
			echo "SKIPPED: tests that need $$program. Put it on the PATH to run them." >&2; \
		rm -rf "$$scratch"; \
	done

# In the tests, OpenFeature's own provider reads the flags and aiosmtpd takes the mail.
# A link to this Python would not find its environment.
lab-python: lab-conda
	@cmp -s $(PYTHON_REQUIREMENTS) .lab/python/requirements.txt || { \
		python3 -m venv --clear .lab/python && \
		.lab/python/bin/pip install --quiet --requirement $(PYTHON_REQUIREMENTS) && \
		mkdir -p .lab/bin && \
		printf '%s\n' '#!/bin/sh' 'exec "$${0%/*}/../python/bin/python" "$$@"' > .lab/bin/lab-python && \
		chmod +x .lab/bin/lab-python && \
		cp $(PYTHON_REQUIREMENTS) .lab/python; \
	} || echo "SKIPPED: tests that need OpenFeature's provider or a mail server. Install Python 3.10 or later, with venv." >&2
