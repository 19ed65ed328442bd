package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node/backup"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
)

const surveyPatience = 2 * time.Second

// Recovery asks for a stopped node to become the only voter of its cluster, in a new epoch.
type Recovery struct {
	// Backup is a file or a directory of backups. Without one, the node's own metadata is used.
	Backup string
	// As is the member whose place a restore takes in a directory that holds none. By default it is a new one,
	// unless the cluster had just one.
	As mesh.ID
	// Force goes on though other members still work, or hold newer metadata.
	Force bool
	// DryRun does everything but the last step, and so changes nothing.
	DryRun bool
}

// Recovered says what a Recovery came to.
type Recovered struct {
	Cluster string
	Backup  string // the file
	Only    string // see Config
	// The namespace and the ZooKeeper tree hold nothing later than these. Of a backup, only the time is known.
	// A tree that starts empty has the zero Mark.
	End, TreeEnd replog.Mark
	Others       []mesh.Member
	Aside        string // where the replaced metadata is, if there was any
}

// Recover works on the directory of a node that is not running. Of config it needs only Dir.
func Recover(ctx context.Context, config Config, r Recovery) (done Recovered, err error) {
	n := newNode(config)
	defer n.Close()
	defer func() { err = explainDisk(err, config.Dir) }()
	if datadir.IsGroup(config.Dir) {
		return done, fmt.Errorf("%s holds several nodes.\nName one, as in --data %s", config.Dir, datadir.Numbered(config.Dir, 1))
	}
	var from *backup.File
	if r.Backup != "" {
		if from, err = backup.Open(r.Backup); err != nil {
			return done, err
		}
		defer from.Close()
		done.Backup, done.End.Time = from.Path, from.Made
	}
	var id identity
	err = n.takeDirectory(func() (found *identity, err error) {
		found, id, err = n.identityAfter(r, from)
		return found, err
	})
	if err != nil {
		return done, err
	}
	done.Only = id.Only
	done.Others = slices.DeleteFunc(slices.Clone(id.Members), func(m mesh.Member) bool { return m.ID == id.Node })
	certificates, err := auth.NewKeys(id.Secret).NodeTLS(id.Node.String())
	if err != nil {
		return done, err
	}
	done.Cluster = certificates.Pin().String()
	if err := n.clearNext(); err != nil {
		return done, err
	}
	if err = n.refound(id, from, &done); err == nil && !r.Force {
		err = n.surveyOthers(ctx, &id, certificates, done)
	}
	if err != nil || r.DryRun || ctx.Err() != nil {
		return done, errors.Join(err, ctx.Err(), n.config.FS.RemoveAll(n.storePath(nextFolder)))
	}
	id.Epoch, id.HasTree = nextEpoch(n.config.Now(), id.latestEpoch()), true
	if done.Aside, err = n.enterEpoch(id); err == nil && n.config.FS.Remove(done.Aside) == nil {
		done.Aside = "" // it was empty
	}
	return done, err
}

// identityAfter returns the directory's identity, if it has one, and the one that it is to have.
func (n *Node) identityAfter(r Recovery, from *backup.File) (found *identity, id identity, err error) {
	dir := n.config.Dir
	found, err = inspect(n.config.FS, dir)
	if from == nil {
		switch {
		case err != nil:
			return nil, id, err
		case found == nil:
			return nil, id, fmt.Errorf("%s holds no node.\nGive --data the directory of one that survived, or use `hyrax admin restore`", dir)
		case found.Excluded != nil && !r.Force:
			return nil, id, fmt.Errorf("%w.\nTo make a cluster of this node's old metadata all the same, add --force", found.Excluded.explain(dir))
		}
		return found, *found, nil
	}
	if err != nil && !errors.Is(err, errNoIdentity) {
		return nil, id, err
	}
	id = identity{Node: r.As, Secret: from.Secret, Epoch: from.Epoch, Members: from.Members}
	if slices.Equal(from.Groups, groupNames(OnlyZooKeeper)) {
		id.Only = OnlyZooKeeper
	} else if !slices.Equal(from.Groups, groupNames("")) && !slices.Equal(from.Groups, groupsBeforeTree) {
		return nil, id, fmt.Errorf("the backup holds the groups %q, and this release has %q.\nRun the release that made it", from.Groups, groupNames(""))
	}
	switch {
	case found != nil && !slices.Equal(found.Secret, from.Secret):
		return nil, id, fmt.Errorf("%s belongs to another cluster than the backup, so it was left untouched.\nGive --data an empty directory", dir)
	case found != nil && r.As != 0 && r.As != found.Node:
		return nil, id, fmt.Errorf("%s holds node %s.\nLeave out --as", dir, found.Node)
	case found != nil:
		id.Node, id.Epoch = found.Node, max(id.Epoch, found.latestEpoch())
		id.Members = slices.Concat(found.Members, unlisted(from.Members, found.Members))
	case r.As != 0 && id.self().ID == 0:
		return nil, id, fmt.Errorf("node %s was not a member when the backup was made.\nLeave out --as", r.As)
	case r.As == 0 && len(from.Members) == 1:
		id.Node = from.Node
	case r.As == 0:
		id.Node = newNodeID()
	}
	return found, id, nil
}

// refound builds the groups in nextFolder. No command can come between their old state and the start of the epoch.
func (n *Node) refound(id identity, from *backup.File, done *Recovered) error {
	self := id.self()
	self.ID = id.Node
	for _, name := range groupNames(id.Only) { // a backup has its images in this order
		r := replog.Refounding{Self: id.Node,
			Name: name, Dir: filepath.Join(n.storePath(nextFolder), name), FS: n.config.FS, Now: n.config.Now, Logger: n.log}
		end := new(replog.Mark)
		switch name {
		case controlGroup:
			r.Machine, r.Version = controlMachine{}, controlVersion
			r.First = func(tx *replog.Tx) error { return controlMachine{}.startEpoch(tx, self) }
		case namespaceGroup:
			r.Machine, r.Version, r.First, end = namenode.Machine{}, namenode.CommandVersion, namenode.Machine{}.StartEpoch, &done.End
		case treeGroup:
			machine := new(zookeeper.Machine)
			r.Machine, r.Version, r.First, end = machine, zookeeper.CommandVersion, machine.StartEpoch, &done.TreeEnd
		}
		var err error
		switch {
		case from == nil:
			if *end, err = n.refoundFromOwn(r, id); err != nil {
				err = fmt.Errorf("%w.\nRecover on another node, or use `hyrax admin restore`", err)
			}
		case slices.Contains(from.Groups, name):
			err, end.Time = r.FromImage(from), from.Made
		default:
			err = r.FromNothing()
		}
		if err != nil {
			return fmt.Errorf("cannot rebuild the %s group: %w", name, err)
		}
	}
	return nil
}

func (n *Node) refoundFromOwn(r replog.Refounding, id identity) (replog.Mark, error) {
	dir := n.storePath(r.Name)
	if r.Name == treeGroup {
		switch never, err := r.NeverFounded(dir); {
		case err != nil && id.HasTree:
			return replog.Mark{}, err
		case err != nil || never:
			return replog.Mark{}, r.FromNothing()
		}
	}
	return r.FromMember(dir)
}

// surveyOthers refuses a recovery that those members that answer show to be needless, or worse than it could be.
func (n *Node) surveyOthers(ctx context.Context, id *identity, certificates *auth.NodeTLS, done Recovered) error {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	self := mesh.Member{ID: id.Node}
	others := mesh.New(self, mesh.TLS{Self: self, Identity: certificates, Epoch: id.Epoch, Connect: n.config.Dial}, n.log)
	defer others.Close()
	others.Learn(done.Others...)
	answers := cluster.AskStanding(ctx, others, done.Others)
	for _, member := range done.Others {
		switch answer, at := answers[member.ID], member.Front(); {
		case answer.Led:
			return fmt.Errorf("the cluster still works: the node at %s has a leader. Nothing was changed.\n"+
				"Start this node as usual, or stop the others first. --force makes a second cluster beside that one", at)
		case done.Backup == "" && answer.Epoch == id.Epoch && (answer.End.After(done.End) || answer.TreeEnd.After(done.TreeEnd)):
			return fmt.Errorf("the node at %s has newer metadata than this one. Nothing was changed.\nStop it and recover there, or add --force", at)
		}
	}
	return nil
}

// LeaveBehind tells the stopped node in dir that the one in recovered has gone on without it, as it would find by asking.
func LeaveBehind(dir, recovered string) error {
	n := newNode(Config{Dir: dir})
	defer n.Close()
	ahead, err := inspect(n.config.FS, recovered)
	if err == nil {
		err = n.takeDirectory(func() (*identity, error) { return inspect(n.config.FS, dir) })
	}
	if err != nil || ahead == nil || n.identity == nil || !slices.Equal(ahead.Secret, n.identity.Secret) {
		return err
	}
	return n.updateIdentity(func(id *identity) {
		id.Excluded = &exclusion{Epoch: ahead.Epoch, By: ahead.self().Front().String()}
	})
}
