package node

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// This file says how a container's programs find the cluster, and prove whom they work for.

// containerTokenLife is long, since nothing renews a token and a streaming application runs for months.
const containerTokenLife = 365 * 24 * time.Hour

func (n *Node) containerFiles() map[string][]byte {
	status := n.status(rpc.Call{Principal: auth.Principal{Task: true}})
	var nameNodes []string
	for _, address := range status.HDFS[:min(len(status.HDFS), locate.MaxAddresses)] {
		nameNodes = append(nameNodes, address.String())
	}
	settings := locate.SiteFiles(locate.Nameservice, nameNodes)
	maps.Copy(settings, locate.YARNFiles(status.YARN[:min(len(status.YARN), locate.MaxAddresses)], status.Shared))
	files := map[string][]byte{}
	for name, values := range settings {
		files[name] = values.XML()
	}
	return files
}

// addresses returns every HOST:PORT by which a submitter's settings may name one of the cluster's ports.
func (n *Node) addresses(port mesh.Port) []string {
	known := map[string]bool{}
	for _, member := range n.mesh.Members() {
		endpoints := []mesh.Endpoint{member.Address(port), member.Advertised(port)}
		if member.ID == n.self.ID {
			endpoints = append(endpoints, mesh.Endpoint{Host: loopback.String(), Port: member.Ports[port]})
		}
		for _, endpoint := range endpoints {
			if known[endpoint.String()] = true; endpoint.Port == UsualPorts[mesh.HDFS] && (n.tutorial != nil || member.ID != n.self.ID) {
				known[net.JoinHostPort(endpoint.Host, strconv.Itoa(tutorialPort))] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(known))
}

func (n *Node) isOurs(authority string) bool {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = authority, strconv.Itoa(locate.DefaultPort)
	}
	known := n.addresses(mesh.HDFS)
	isKnown := func(host string) bool { return slices.Contains(known, net.JoinHostPort(host, port)) }
	if host == "" || strings.EqualFold(host, locate.Nameservice) || isKnown(host) { // Java gives a nameservice a port too
		return true
	}
	resolved, _ := net.DefaultResolver.LookupHost(n.ctx, host) // a name that does not resolve is not ours
	return slices.ContainsFunc(resolved, isKnown)
}

// containerTokens returns one token under each name by which Apache's clients look for it.
func (n *Node) containerTokens(submitter auth.Principal) (tokens []auth.Token) {
	token := n.keys.IssueTask(submitter, time.Now().Add(containerTokenLife))
	for _, token.Service = range append(n.addresses(mesh.HDFS), "ha-hdfs:"+locate.Nameservice) {
		tokens = append(tokens, token)
	}
	token.Kind, token.Service = "RM_DELEGATION_TOKEN", strings.Join(n.addresses(mesh.YARN), ",")
	return append(tokens, token)
}
