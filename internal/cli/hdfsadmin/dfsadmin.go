package hdfsadmin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/glob"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// DFSAdmin is `hyrax dfsadmin`.
var DFSAdmin = withVerbs("dfsadmin", []verb{
	{"report", "[-live] [-dead] [-decommissioning]", 0, many, report},
	{"safemode", "enter | leave | get | wait | forceExit", 1, 1, safeMode},
	{"setQuota", "NAMES DIR...", 2, many, quotaVerb(false, true)},
	{"clrQuota", "DIR...", 1, many, quotaVerb(false, false)},
	{"setSpaceQuota", "BYTES DIR...", 2, many, quotaVerb(true, true)},
	{"clrSpaceQuota", "DIR...", 1, many, quotaVerb(true, false)},
	{"refreshNodes", "", 0, 0, refreshNodes},
	{"printTopology", "", 0, 0, printTopology},
	{"setBalancerBandwidth", "BYTES_A_SECOND", 1, 1, setBalancerBandwidth},
	{"listOpenFiles", "[-blockingDecommission] [-path PATH]", 0, 3, listOpenFiles},
	{"saveNamespace", "[-beforeShutdown]", 0, 1, saveNamespace},
}, "rollEdits restoreFailedStorage finalizeUpgrade rollingUpgrade upgrade upgradeProgress refreshServiceAcl refreshUserToGroupsMappings "+
	"refreshSuperUserGroupsConfiguration refreshCallQueue refresh reconfig refreshNamenodes getVolumeReport deleteBlockPool getBalancerBandwidth "+
	"fetchImage allowSnapshot disallowSnapshot provisionSnapshotTrash shutdownDatanode evictWriters getDatanodeInfo metasave triggerBlockReport",
	"Hyrax does not have this command. See `hyrax dfsadmin -help` and `hyrax admin --help`")

func safeMode(s *session, args []string) error {
	action, known := map[string]pb.SafeModeActionProto{
		"enter": pb.SafeModeActionProto_SAFEMODE_ENTER, "leave": pb.SafeModeActionProto_SAFEMODE_LEAVE, "get": pb.SafeModeActionProto_SAFEMODE_GET,
		"wait": pb.SafeModeActionProto_SAFEMODE_GET, "forceexit": pb.SafeModeActionProto_SAFEMODE_FORCE_EXIT,
	}[strings.ToLower(args[0])]
	if !known {
		return tool.UsageError("Illegal action " + args[0])
	}
	for {
		on, err := s.setSafeMode(action)
		if err != nil {
			return err
		}
		if !on || !strings.EqualFold(args[0], "wait") || !wait.Sleep(s.ctx, time.Second) {
			s.printf("Safe mode is %s\n", map[bool]string{true: "ON", false: "OFF"}[on])
			return nil
		}
	}
}

func (s *session) setSafeMode(action pb.SafeModeActionProto) (on bool, err error) {
	response, err := pb.SetSafeMode.Call(s.ctx, s.namenode, &pb.SetSafeModeRequestProto{Action: &action})
	return response.GetResult(), err
}

func quotaVerb(space, set bool) func(*session, []string) error {
	return func(s *session, args []string) (err error) {
		if slices.Contains(args, "-storageType") {
			return errors.New("there are no storage types in Hyrax: leave out -storageType")
		}
		limit := int64(hdfs.NoQuota)
		if set {
			if limit, err = parseSize(args[0], "quota"); err != nil {
				return err
			} else if limit == 0 && !space {
				return tool.UsageError(fmt.Sprint("Invalid values for quota : 0 and ", hdfs.KeepQuota))
			}
			args = args[1:]
		}
		quota := hdfs.Quota{Names: limit, Space: hdfs.KeepQuota}
		if space {
			quota = hdfs.Quota{Names: hdfs.KeepQuota, Space: limit}
		}
		for _, pattern := range args {
			matches, err := s.client.Glob(pattern)
			if literal, plain := glob.Literal(pattern); err == nil && len(matches) == 0 && plain {
				err = s.client.SetQuota(literal, quota) // for the server's words
			} else if err == nil && len(matches) == 0 {
				err = fmt.Errorf("`%s': No such file or directory", pattern)
			}
			s.report(err)
			for _, match := range matches {
				s.report(s.client.SetQuota(match.Path(), quota))
			}
		}
		return nil
	}
}

func refreshNodes(s *session, _ []string) error {
	_, err := pb.RefreshNodes.Call(s.ctx, s.namenode, &pb.RefreshNodesRequestProto{})
	return s.confirm(err, "Refresh nodes successful")
}

func setBalancerBandwidth(s *session, args []string) error {
	bandwidth, err := parseSize(args[0], "bandwidth")
	if err == nil {
		_, err = pb.SetBalancerBandwidth.Call(s.ctx, s.namenode, &pb.SetBalancerBandwidthRequestProto{Bandwidth: &bandwidth})
	}
	return s.confirm(err, fmt.Sprint("Balancer bandwidth is set to ", bandwidth))
}

func saveNamespace(s *session, args []string) error {
	if len(args) > 0 && args[0] != "-beforeShutdown" {
		return tool.UsageError("Illegal option " + args[0])
	}
	_, err := pb.SaveNamespace.Call(s.ctx, s.namenode, &pb.SaveNamespaceRequestProto{})
	return s.confirm(err, "Save namespace successful")
}

func (s *session) confirm(err error, message string) error {
	if err == nil {
		s.printf("%s\n", message)
	}
	return err
}

func listOpenFiles(s *session, args []string) error {
	request := &pb.ListOpenFilesRequestProto{Id: new(int64(0)), Types: []pb.OpenFilesTypeProto{pb.OpenFilesTypeProto_ALL_OPEN_FILES}, Path: new("/")}
	for ; len(args) > 0; args = args[1:] {
		switch {
		case args[0] == "-blockingDecommission":
			request.Types[0] = pb.OpenFilesTypeProto_BLOCKING_DECOMMISSION
		case args[0] == "-path" && len(args) > 1:
			args = args[1:]
			request.Path = new(s.client.Abs(cmp.Or(args[0], "/")))
		default:
			return tool.UsageError("Illegal option " + args[0])
		}
	}
	for first := true; ; first = false {
		page, err := pb.ListOpenFiles.Call(s.ctx, s.namenode, request)
		if err != nil {
			return err
		} else if first {
			s.printf("%-20s\t%-20s\t%s\n", "Client Host", "Client Name", "Open File Path")
		}
		for _, file := range page.GetEntries() {
			s.printf("%-20s\t%-20s\t%20s\n", file.GetClientMachine(), file.GetClientName(), file.GetPath())
			request.Id = file.Id
		}
		if !page.GetHasMore() || len(page.GetEntries()) == 0 {
			return nil
		}
	}
}
