package hdfspb

import "github.com/hyrax-data/hyrax/internal/rpc"

// The protocols' names on the wire.
const (
	ClientProtocol         = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	ClientDatanodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"
	HAServiceProtocol      = "org.apache.hadoop.ha.HAServiceProtocol"
)

// BlockPool names the one block pool of a Hyrax cluster.
const BlockPool = "BP-hyrax"

// The NameNode's calls on names and attributes.
var (
	GetServerDefaults      = rpc.Proto[GetServerDefaultsRequestProto, GetServerDefaultsResponseProto](ClientProtocol, "getServerDefaults")
	GetFileInfo            = rpc.Proto[GetFileInfoRequestProto, GetFileInfoResponseProto](ClientProtocol, "getFileInfo")
	GetLocatedFileInfo     = rpc.Proto[GetLocatedFileInfoRequestProto, GetLocatedFileInfoResponseProto](ClientProtocol, "getLocatedFileInfo")
	GetFileLinkInfo        = rpc.Proto[GetFileLinkInfoRequestProto, GetFileLinkInfoResponseProto](ClientProtocol, "getFileLinkInfo")
	GetListing             = rpc.Proto[GetListingRequestProto, GetListingResponseProto](ClientProtocol, "getListing")
	Mkdirs                 = rpc.Proto[MkdirsRequestProto, MkdirsResponseProto](ClientProtocol, "mkdirs")
	Rename                 = rpc.Proto[RenameRequestProto, RenameResponseProto](ClientProtocol, "rename")
	Rename2                = rpc.Proto[Rename2RequestProto, Rename2ResponseProto](ClientProtocol, "rename2")
	Delete                 = rpc.Proto[DeleteRequestProto, DeleteResponseProto](ClientProtocol, "delete")
	SetPermission          = rpc.Proto[SetPermissionRequestProto, SetPermissionResponseProto](ClientProtocol, "setPermission")
	SetOwner               = rpc.Proto[SetOwnerRequestProto, SetOwnerResponseProto](ClientProtocol, "setOwner")
	SetTimes               = rpc.Proto[SetTimesRequestProto, SetTimesResponseProto](ClientProtocol, "setTimes")
	SetReplication         = rpc.Proto[SetReplicationRequestProto, SetReplicationResponseProto](ClientProtocol, "setReplication")
	GetContentSummary      = rpc.Proto[GetContentSummaryRequestProto, GetContentSummaryResponseProto](ClientProtocol, "getContentSummary")
	GetFsStats             = rpc.Proto[GetFsStatusRequestProto, GetFsStatsResponseProto](ClientProtocol, "getFsStats")
	GetPreferredBlockSize  = rpc.Proto[GetPreferredBlockSizeRequestProto, GetPreferredBlockSizeResponseProto](ClientProtocol, "getPreferredBlockSize")
	Msync                  = rpc.Proto[MsyncRequestProto, MsyncResponseProto](ClientProtocol, "msync")
	GetEZForPath           = rpc.Proto[GetEZForPathRequestProto, GetEZForPathResponseProto](ClientProtocol, "getEZForPath")
	GetErasureCodingPolicy = rpc.Proto[GetErasureCodingPolicyRequestProto, GetErasureCodingPolicyResponseProto](ClientProtocol, "getErasureCodingPolicy")
	GetDelegationToken     = rpc.Proto[GetDelegationTokenRequestProto, GetDelegationTokenResponseProto](ClientProtocol, "getDelegationToken")
)

// The NameNode's calls for writing files and finding their blocks.
var (
	Create                 = rpc.Proto[CreateRequestProto, CreateResponseProto](ClientProtocol, "create")
	AddBlock               = rpc.Proto[AddBlockRequestProto, AddBlockResponseProto](ClientProtocol, "addBlock")
	AbandonBlock           = rpc.Proto[AbandonBlockRequestProto, AbandonBlockResponseProto](ClientProtocol, "abandonBlock")
	Complete               = rpc.Proto[CompleteRequestProto, CompleteResponseProto](ClientProtocol, "complete")
	Fsync                  = rpc.Proto[FsyncRequestProto, FsyncResponseProto](ClientProtocol, "fsync")
	RenewLease             = rpc.Proto[RenewLeaseRequestProto, RenewLeaseResponseProto](ClientProtocol, "renewLease")
	RecoverLease           = rpc.Proto[RecoverLeaseRequestProto, RecoverLeaseResponseProto](ClientProtocol, "recoverLease")
	IsFileClosed           = rpc.Proto[IsFileClosedRequestProto, IsFileClosedResponseProto](ClientProtocol, "isFileClosed")
	GetBlockLocations      = rpc.Proto[GetBlockLocationsRequestProto, GetBlockLocationsResponseProto](ClientProtocol, "getBlockLocations")
	ReportBadBlocks        = rpc.Proto[ReportBadBlocksRequestProto, ReportBadBlocksResponseProto](ClientProtocol, "reportBadBlocks")
	UpdateBlockForPipeline = rpc.Proto[UpdateBlockForPipelineRequestProto, UpdateBlockForPipelineResponseProto](ClientProtocol, "updateBlockForPipeline")
	UpdatePipeline         = rpc.Proto[UpdatePipelineRequestProto, UpdatePipelineResponseProto](ClientProtocol, "updatePipeline")
)

// The NameNode's calls for changing files that exist.
var (
	Append                = rpc.Proto[AppendRequestProto, AppendResponseProto](ClientProtocol, "append")
	GetAdditionalDatanode = rpc.Proto[GetAdditionalDatanodeRequestProto, GetAdditionalDatanodeResponseProto](ClientProtocol, "getAdditionalDatanode")
	Concat                = rpc.Proto[ConcatRequestProto, ConcatResponseProto](ClientProtocol, "concat")
	Truncate              = rpc.Proto[TruncateRequestProto, TruncateResponseProto](ClientProtocol, "truncate")
)

// The NameNode's calls on ACLs, extended attributes, quotas and storage policies.
var (
	SetACL             = rpc.Proto[SetAclRequestProto, SetAclResponseProto](ClientProtocol, "setAcl")
	ModifyACLEntries   = rpc.Proto[ModifyAclEntriesRequestProto, ModifyAclEntriesResponseProto](ClientProtocol, "modifyAclEntries")
	RemoveACLEntries   = rpc.Proto[RemoveAclEntriesRequestProto, RemoveAclEntriesResponseProto](ClientProtocol, "removeAclEntries")
	RemoveACL          = rpc.Proto[RemoveAclRequestProto, RemoveAclResponseProto](ClientProtocol, "removeAcl")
	RemoveDefaultACL   = rpc.Proto[RemoveDefaultAclRequestProto, RemoveDefaultAclResponseProto](ClientProtocol, "removeDefaultAcl")
	GetACLStatus       = rpc.Proto[GetAclStatusRequestProto, GetAclStatusResponseProto](ClientProtocol, "getAclStatus")
	CheckAccess        = rpc.Proto[CheckAccessRequestProto, CheckAccessResponseProto](ClientProtocol, "checkAccess")
	SetXAttr           = rpc.Proto[SetXAttrRequestProto, SetXAttrResponseProto](ClientProtocol, "setXAttr")
	GetXAttrs          = rpc.Proto[GetXAttrsRequestProto, GetXAttrsResponseProto](ClientProtocol, "getXAttrs")
	ListXAttrs         = rpc.Proto[ListXAttrsRequestProto, ListXAttrsResponseProto](ClientProtocol, "listXAttrs")
	RemoveXAttr        = rpc.Proto[RemoveXAttrRequestProto, RemoveXAttrResponseProto](ClientProtocol, "removeXAttr")
	SetQuota           = rpc.Proto[SetQuotaRequestProto, SetQuotaResponseProto](ClientProtocol, "setQuota")
	GetQuotaUsage      = rpc.Proto[GetQuotaUsageRequestProto, GetQuotaUsageResponseProto](ClientProtocol, "getQuotaUsage")
	GetStoragePolicy   = rpc.Proto[GetStoragePolicyRequestProto, GetStoragePolicyResponseProto](ClientProtocol, "getStoragePolicy")
	GetStoragePolicies = rpc.Proto[GetStoragePoliciesRequestProto, GetStoragePoliciesResponseProto](ClientProtocol, "getStoragePolicies")
	GetEnclosingRoot   = rpc.Proto[GetEnclosingRootRequestProto, GetEnclosingRootResponseProto](ClientProtocol, "getEnclosingRoot")
)

// The NameNode's calls for dfsadmin and fsck.
var (
	SetSafeMode               = rpc.Proto[SetSafeModeRequestProto, SetSafeModeResponseProto](ClientProtocol, "setSafeMode")
	GetDatanodeReport         = rpc.Proto[GetDatanodeReportRequestProto, GetDatanodeReportResponseProto](ClientProtocol, "getDatanodeReport")
	GetSlowDatanodeReport     = rpc.Proto[GetSlowDatanodeReportRequestProto, GetSlowDatanodeReportResponseProto](ClientProtocol, "getSlowDatanodeReport")
	GetFsReplicatedBlockStats = rpc.Proto[GetFsReplicatedBlockStatsRequestProto, GetFsReplicatedBlockStatsResponseProto](ClientProtocol, "getFsReplicatedBlockStats")
	GetFsECBlockGroupStats    = rpc.Proto[GetFsECBlockGroupStatsRequestProto, GetFsECBlockGroupStatsResponseProto](ClientProtocol, "getFsECBlockGroupStats")
	RefreshNodes              = rpc.Proto[RefreshNodesRequestProto, RefreshNodesResponseProto](ClientProtocol, "refreshNodes")
	SaveNamespace             = rpc.Proto[SaveNamespaceRequestProto, SaveNamespaceResponseProto](ClientProtocol, "saveNamespace")
	SetBalancerBandwidth      = rpc.Proto[SetBalancerBandwidthRequestProto, SetBalancerBandwidthResponseProto](ClientProtocol, "setBalancerBandwidth")
	ListCorruptFileBlocks     = rpc.Proto[ListCorruptFileBlocksRequestProto, ListCorruptFileBlocksResponseProto](ClientProtocol, "listCorruptFileBlocks")
	ListOpenFiles             = rpc.Proto[ListOpenFilesRequestProto, ListOpenFilesResponseProto](ClientProtocol, "listOpenFiles")
	GetHAServiceState         = rpc.Proto[HAServiceStateRequestProto, HAServiceStateResponseProto](ClientProtocol, "getHAServiceState")
)

// The calls for haadmin.
var (
	GetServiceStatus = rpc.Proto[GetServiceStatusRequestProto, GetServiceStatusResponseProto](HAServiceProtocol, "getServiceStatus")
	MonitorHealth    = rpc.Proto[MonitorHealthRequestProto, MonitorHealthResponseProto](HAServiceProtocol, "monitorHealth")
)

// GetReplicaVisibleLength asks a DataNode how much of a growing block may be read.
var GetReplicaVisibleLength = rpc.Proto[GetReplicaVisibleLengthRequestProto, GetReplicaVisibleLengthResponseProto](
	ClientDatanodeProtocol, "getReplicaVisibleLength")
