package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/tlscert"
)

func newTLSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tls [HOST]...",
		Short: "Make a self-signed certificate for the listeners",
		Long: `Write edged.crt and edged.key in the node's folder, and print the lines of
edged.toml that use them. The certificate is for each HOST, a name or an IP
address, or else for this machine's name and addresses. It lasts ten years.

Keep edged.key on the node, and give edged.crt to the clients:

  curl --cacert edged.crt ...
  psql "sslmode=verify-full sslrootcert=edged.crt ..."`,
		Example: `  edged tls
  edged tls clinic.example 192.0.2.9`,
	}
	dirFlag := addDirFlag(cmd)
	replace := cmd.Flags().Bool("replace", false, "replace the files if they are there")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		cert, err := tlscert.Write(dir, hosts, *replace)
		if err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "%s is for %v.\nIts SHA-256 fingerprint is %X.\nPut these at the top of edged.toml:", cert.Path, cert.Hosts, cert.Fingerprint)
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "tls_cert = %q\ntls_key = %q\n", tlscert.CertFile, tlscert.KeyFile)
		return err
	}
	return cmd
}
