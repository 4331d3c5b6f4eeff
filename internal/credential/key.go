package credential

import (
	"bytes"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// The ids of a built-in type's key and of its passphrase.
const keyField, passphraseField = "ssh_key_data", "ssh_key_unlock"

const lockedPKCS8 = "ENCRYPTED PRIVATE KEY"

// tidyKey repairs what an editor, a variable or a JSON file does to a key's lines, as ssh would refuse the result.
func tidyKey(text string) (string, error) {
	if text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")); !strings.Contains(text, "\n") {
		text = strings.NewReplacer(`\r`, "", `\n`, "\n", `\u003d`, "=").Replace(text)
	}
	var lines strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines.WriteString(strings.TrimSpace(line) + "\n")
	}
	block := privateBlock(lines.String())
	if block == nil {
		return "", notAKey(text)
	}
	if _, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(block)); err != nil && !isLocked(block) {
		return "", errors.New("is a private key that is damaged, or of an unsupported type; give an Ed25519, ECDSA or RSA key")
	}
	return lines.String(), nil
}

// privateBlock passes over certificates and parameters.
func privateBlock(text string) *pem.Block {
	for rest := []byte(text); ; {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil || strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return block
		}
	}
}

func notAKey(text string) error {
	switch _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); {
	case err == nil || strings.Contains(text, "PUBLIC KEY"):
		return errors.New("is a public key; give the private one, whose file has no .pub")
	case strings.HasPrefix(text, "PuTTY"):
		return errors.New("is in PuTTY's format; convert it with `puttygen KEY.ppk -O private-openssh -o KEY`")
	case strings.Contains(text, "PRIVATE KEY"):
		return errors.New("is a private key that has lost some of its lines or line breaks; give it with {file: PATH}, or in a block that starts with |")
	}
	return errors.New("is not a private key; give its text, or {file: PATH}")
}

func isLocked(block *pem.Block) bool {
	_, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(block))
	_, locked := errors.AsType[*ssh.PassphraseMissingError](err)
	return locked || block.Type == lockedPKCS8
}

// unlockRounds returns the work of trying a passphrase, in rounds of bcrypt. Older formats take next to none.
func unlockRounds(block *pem.Block) int {
	var header struct {
		Cipher, KDF string
		Options     []byte
		Rest        []byte `ssh:"rest"`
	}
	var options struct {
		Salt   string
		Rounds uint32
	}
	data, isOpenSSH := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00"))
	if !isOpenSSH || ssh.Unmarshal(data, &header) != nil || ssh.Unmarshal(header.Options, &options) != nil {
		return 0
	}
	return int(options.Rounds)
}

// unlock returns a tidy key without its passphrase. Its error follows the name of the passphrase's field.
func unlock(key, passphrase string) (string, error) {
	block := privateBlock(key)
	if block == nil || !isLocked(block) {
		return key, nil
	}
	private, err := ssh.ParseRawPrivateKeyWithPassphrase(pem.EncodeToMemory(block), []byte(passphrase))
	if err == nil {
		block, err = ssh.MarshalPrivateKey(private, "")
	}
	if err != nil {
		return "", errors.New("does not open the key; correct it or, if it is right, save the key anew with `ssh-keygen -p -f KEY`")
	}
	return string(pem.EncodeToMemory(block)), nil
}
