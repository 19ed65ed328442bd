package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// The identity file is one line, "hyrax FORMAT CRC32", and then JSON. FORMAT covers the layout of the whole data directory.
const (
	identityFile    = "identity"
	identityDraft   = identityFile + durable.DraftSuffix
	directoryFormat = 2 // 1 has no ZooKeeper group
)

// identity says which node of which cluster a data directory holds.
type identity struct {
	Node    mesh.ID
	Secret  []byte // the cluster's
	Founder bool
	// Established is set once the node has served. From then on, missing state is damage and never a new start.
	Established bool
	// HasTree does the same for the ZooKeeper group, which a node may have served without. It is set once that folder is made.
	HasTree bool          `json:",omitempty"`
	Only    string        `json:",omitempty"` // see Config
	Members []mesh.Member // as last known
	// Epoch is zero until the cluster is restored or recovered. SettingAside is set while the node enters one.
	Epoch        uint64     `json:",omitempty"`
	SettingAside string     `json:",omitempty"`
	Excluded     *exclusion `json:",omitempty"`
}

// errNoIdentity is wrapped by the refusal of a store whose identity is missing or damaged. A restore can mend that.
var errNoIdentity = errors.New("use `hyrax admin restore`")

// leftBehindBy reports whether there is an identity, and a token from a later epoch.
func (id *identity) leftBehindBy(token *cluster.JoinToken) bool {
	return id != nil && token != nil && token.Epoch > id.Epoch
}

// mustHold reports whether a folder of the store is lost if it is missing.
func (id *identity) mustHold(folder string) bool {
	if folder == treeGroup {
		return id.HasTree
	}
	return id.Established
}

func (id *identity) latestEpoch() uint64 {
	if id.Excluded != nil {
		return max(id.Epoch, id.Excluded.Epoch)
	}
	return id.Epoch
}

func (id *identity) encode() []byte {
	body, _ := json.Marshal(id) // plain data always encodes
	return append(fmt.Appendf(nil, "hyrax %d %08x\n", directoryFormat, crc32.ChecksumIEEE(body)), body...)
}

func decodeIdentity(text []byte) (*identity, error) {
	header, body, _ := bytes.Cut(text, []byte("\n"))
	var format int
	var checksum uint32
	_, err := fmt.Sscanf(string(header), "hyrax %d %x", &format, &checksum)
	if format > directoryFormat {
		return nil, fmt.Errorf("is in format %d, from a newer Hyrax; this one reads format %d.\nRun the newer release", format, directoryFormat)
	}
	id := new(identity)
	if err != nil || checksum != crc32.ChecksumIEEE(body) || json.Unmarshal(body, id) != nil || id.Node == 0 {
		return nil, fmt.Errorf("is damaged.\nGive --data an empty directory and join the cluster again, or %w", errNoIdentity)
	}
	return id, nil
}

// loadIdentity returns nil if the store has none.
func loadIdentity(disk vfs.FS, store string) (*identity, error) {
	path := disk.PathJoin(store, identityFile)
	text, err := readFile(disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	id, err := decodeIdentity(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return id, nil
}

func readFile(disk vfs.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

func (id *identity) save(disk vfs.FS, store string) error {
	return durable.WriteFile(disk, disk.PathJoin(store, identityFile), id.encode())
}

// self returns this node's last known addresses.
func (id *identity) self() mesh.Member {
	for _, member := range id.Members {
		if member.ID == id.Node {
			return member
		}
	}
	return mesh.Member{}
}
