package task

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/locate"
)

// exportCluster makes every HDFS client in this process and its children, Hyrax's or Apache's, reach the job's
// cluster as its submitter. The token is in a file, since a task that prints its environment must not leak it.
func exportCluster(c *Context) error {
	token, err := auth.DecodeToken(c.Spec.Token)
	if err != nil {
		return err
	}
	token.Service = c.Spec.Cluster
	const tokenFile = "container_tokens"
	files := map[string][]byte{tokenFile: auth.EncodeTokenFile(token), locate.LogSettingsFile: []byte(locate.LogSettings)}
	for name, settings := range locate.SiteFiles(locate.Nameservice, []string{c.Spec.Cluster}) {
		files[name] = settings.XML()
	}
	dir := filepath.Join(c.Spec.WorkDir, ".hadoop")
	err = os.MkdirAll(dir, 0o700)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return errors.Join(err, os.Setenv("HADOOP_CONF_DIR", dir), os.Setenv("HADOOP_USER_NAME", token.User()),
		os.Setenv(locate.TokenFileVariable, filepath.Join(dir, tokenFile)))
}
