package rpc

import (
	"encoding/base64"
	"errors"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
)

// Hadoop proves a token by DIGEST-MD5, with its identifier and password, in base64, as the user's name and password.
const digestRealm = "default"

func answerDigest(challenge []byte, token auth.Token) (response []byte, serverProof string, err error) {
	encode := base64.StdEncoding.EncodeToString
	return digestmd5.Answer(challenge, "/"+digestRealm, encode(token.Identifier), encode(token.Password))
}

func verifyDigest(exchange digestmd5.Server, response []byte, authenticator Authenticator) (holder auth.Principal, proof []byte, err error) {
	_, proof, err = exchange.Verify(response, func(user string) (string, error) {
		identifier, err := base64.StdEncoding.DecodeString(user)
		if err != nil {
			return "", errors.New("the token's identifier is not base64")
		}
		var password []byte
		holder, password, err = authenticator.Token(identifier)
		return base64.StdEncoding.EncodeToString(password), err
	})
	if errors.Is(err, digestmd5.ErrWrongPassword) {
		err = errors.New("the token was not issued by this cluster")
	}
	return holder, proof, err
}
