package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/localize"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/mapshuffle"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	classInvalidAuxService = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException"

	maxResources = 10_000
	maxVariables = 10_000
	// maxScript bounds the command and the environment. Linux passes a program no more than this.
	maxScript = 2 << 20
)

// A plan is a launch context that has been checked.
type plan struct {
	command       string
	environment   map[string]string
	resources     map[string]localize.Resource // by the name of the link
	tokenFile     []byte
	shuffleSecret []byte
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (m *Manager) plan(grant token.Grant, given *yarnpb.ContainerLaunchContextProto, tokens []auth.Token) (p *plan, err error) {
	p = &plan{command: strings.Join(given.GetCommand(), " "), environment: map[string]string{}, resources: map[string]localize.Resource{}}
	size := len(p.command)
	for _, variable := range given.GetEnvironment() {
		if !variableName.MatchString(variable.GetKey()) {
			return nil, fmt.Errorf("%.100q cannot name an environment variable: use letters, digits and _", variable.GetKey())
		}
		p.environment[variable.GetKey()] = variable.GetValue()
		size += len(variable.GetKey()) + len(variable.GetValue())
	}
	runtime, retry := p.environment["YARN_CONTAINER_RUNTIME_TYPE"], given.GetContainerRetryContext()
	switch {
	case strings.TrimSpace(p.command) == "":
		return nil, errors.New("its launch context has no command")
	case size > maxScript || len(p.environment) > maxVariables || len(given.LocalResources) > maxResources:
		return nil, fmt.Errorf("a launch context may have %d resources, %d variables, and %d MiB of variables and command", maxResources, maxVariables, maxScript>>20)
	case runtime != "" && runtime != "default":
		return nil, fmt.Errorf("YARN_CONTAINER_RUNTIME_TYPE=%.40s is not supported: containers are plain processes, so ship what they need as an archive", runtime)
	case retry.GetRetryPolicy() != yarnpb.ContainerRetryPolicyProto_NEVER_RETRY && retry.GetMaxRetries() != 0:
		return nil, errors.New("ContainerRetryContext is not supported: ask for a new container when one fails")
	}
	for _, pattern := range []string{grant.IncludeLogs, grant.ExcludeLogs} {
		if _, err := java.CompileRegex(pattern); err != nil {
			return nil, fmt.Errorf("its LogAggregationContext: %w", err)
		}
	}
	for _, service := range given.ServiceData {
		if service.GetKey() != mapshuffle.Name {
			return nil, rpc.Errorf(classInvalidAuxService, "the auxiliary service %.100q does not exist: Hyrax has only %s. For Spark, set "+
				"spark.shuffle.service.enabled=false and spark.dynamicAllocation.shuffleTracking.enabled=true", service.GetKey(), mapshuffle.Name)
		}
		if p.shuffleSecret, err = mapshuffle.Secret(service.Value); err != nil {
			return nil, err
		}
	}
	for _, resource := range given.LocalResources {
		link := filepath.Clean(resource.GetKey())
		if !filepath.IsLocal(link) || link == "." || link == scriptFile || link == tokenFile {
			return nil, fmt.Errorf("%.200q cannot name a resource: give a path below the working directory", resource.GetKey())
		}
		if p.resources[link], err = m.cache.Parse(resource.Value); err != nil {
			return nil, fmt.Errorf("the resource %.200q: %w", link, err)
		}
	}
	p.tokenFile, err = addTokens(given.Tokens, tokens)
	return p, err
}

// addTokens extends a token file, keeping its aliases and secret keys. Ours go last, so they replace stale ones of the same alias.
func addTokens(file []byte, tokens []auth.Token) ([]byte, error) {
	const header, fields = "HDTS\x00", 5
	if len(file) == 0 {
		file = []byte(header + "\x00\x00")
	}
	if _, err := auth.DecodeTokenFile(file); err != nil {
		return nil, fmt.Errorf("its tokens: %w", err)
	}
	count, size := java.VLong(file[len(header):])
	start := len(header) + size
	end := start
	for range count * fields {
		length, size := java.VLong(file[end:])
		end += size + int(length)
	}
	extended := append(java.AppendVLong([]byte(header), count+int64(len(tokens))), file[start:end]...)
	for _, t := range tokens {
		for _, field := range [fields]string{cmp.Or(t.Service, t.Kind), string(t.Identifier), string(t.Password), t.Kind, t.Service} {
			extended = java.AppendText(extended, field)
		}
	}
	return append(extended, file[end:]...), nil
}
