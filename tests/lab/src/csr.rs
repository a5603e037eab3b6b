//! Certificate requests, as kubelets make them and as they should not.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, RsaKeySize, SanType};
use serde_json::{Value, json};

pub const SERVING: &str = "kubernetes.io/kubelet-serving";
pub const CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";

#[derive(Debug, Clone, Copy)]
pub enum Key {
    P256,
    P384,
    P521,
    Ed25519,
    Rsa2048,
}

/// Builds a CertificateSigningRequest. Each call of `pem` or `object` makes a new key.
#[derive(Debug, Clone)]
pub struct Csr {
    name: Option<String>,
    common_name: String,
    organizations: Vec<String>,
    sans: Vec<SanType>,
    signer: String,
    usages: Vec<String>,
    expiration_seconds: Option<u32>,
    key: Key,
    pem: Option<String>,
    proof: Option<String>,
    pub(crate) user: String,
    pub(crate) groups: Vec<String>,
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

impl Csr {
    /// A node's request for its serving certificate. It has no SANs yet.
    pub fn serving(node: &str) -> Self {
        Self {
            name: None,
            common_name: format!("system:node:{node}"),
            organizations: owned(&["system:nodes"]),
            sans: Vec::new(),
            signer: SERVING.into(),
            usages: owned(&["digital signature", "server auth"]),
            expiration_seconds: None,
            key: Key::P256,
            pem: None,
            proof: None,
            user: format!("system:node:{node}"),
            groups: owned(&["system:nodes", "system:authenticated"]),
        }
    }

    /// A node's request to renew its client certificate.
    pub fn renewal(node: &str) -> Self {
        Self::serving(node)
            .signer(CLIENT)
            .usages(&["digital signature", "client auth"])
    }

    /// A request for a first client certificate, made with the bootstrap token `abcdef`.
    pub fn bootstrap(node: &str) -> Self {
        Self::renewal(node).by_token("abcdef")
    }

    /// The requester is the bootstrap token with this ID.
    pub fn by_token(self, id: &str) -> Self {
        self.by(
            &format!("system:bootstrap:{id}"),
            &["system:bootstrappers", "system:authenticated"],
        )
    }

    /// The object's name. Without one, the API server makes one up.
    pub fn name(self, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    pub fn common_name(self, common_name: &str) -> Self {
        Self {
            common_name: common_name.into(),
            ..self
        }
    }

    /// At most two.
    pub fn organizations(self, organizations: &[&str]) -> Self {
        assert!(
            organizations.len() <= 2,
            "rcgen can write two organizations at most"
        );
        Self {
            organizations: owned(organizations),
            ..self
        }
    }

    pub fn dns(self, name: &str) -> Self {
        self.san(SanType::DnsName(name.try_into().unwrap()))
    }

    pub fn ip(self, address: &str) -> Self {
        self.san(SanType::IpAddress(address.parse().unwrap()))
    }

    pub fn email(self, address: &str) -> Self {
        self.san(SanType::Rfc822Name(address.try_into().unwrap()))
    }

    pub fn uri(self, uri: &str) -> Self {
        self.san(SanType::URI(uri.try_into().unwrap()))
    }

    fn san(mut self, san: SanType) -> Self {
        self.sans.push(san);
        self
    }

    pub fn signer(self, signer: &str) -> Self {
        Self {
            signer: signer.into(),
            ..self
        }
    }

    pub fn usages(self, usages: &[&str]) -> Self {
        Self {
            usages: owned(usages),
            ..self
        }
    }

    pub fn expiration_seconds(self, seconds: u32) -> Self {
        Self {
            expiration_seconds: Some(seconds),
            ..self
        }
    }

    pub fn key(self, key: Key) -> Self {
        Self { key, ..self }
    }

    /// The requester.
    pub fn by(self, user: &str, groups: &[&str]) -> Self {
        Self {
            user: user.into(),
            groups: owned(groups),
            ..self
        }
    }

    /// Uses this text as `spec.request`, in place of the subject, SANs and key.
    pub fn with_pem(self, pem: &str) -> Self {
        Self {
            pem: Some(pem.into()),
            ..self
        }
    }

    /// The text of the annotation `csr-warden.io/attestation`.
    pub fn proof(self, proof: impl ToString) -> Self {
        Self {
            proof: Some(proof.to_string()),
            ..self
        }
    }

    /// The PKCS#10 request.
    pub fn pem(&self) -> String {
        self.pem.clone().unwrap_or_else(|| self.pem_and_key().0)
    }

    /// A new request, and its private key.
    pub fn pem_and_key(&self) -> (String, String) {
        let mut params = CertificateParams::default();
        params.subject_alt_names = self.sans.clone();
        params.distinguished_name = DistinguishedName::new();
        // rcgen keeps one value for each `DnType`, so a second O goes by its object identifier.
        let kinds = [
            DnType::OrganizationName,
            DnType::CustomDnType(vec![2, 5, 4, 10]),
        ];
        for (kind, organization) in kinds.into_iter().zip(&self.organizations) {
            params.distinguished_name.push(kind, organization.as_str());
        }
        params
            .distinguished_name
            .push(DnType::CommonName, self.common_name.as_str());
        let key = match self.key {
            Key::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            Key::P384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
            Key::P521 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512),
            Key::Ed25519 => KeyPair::generate_for(&rcgen::PKCS_ED25519),
            Key::Rsa2048 => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048),
        };
        let key = key.unwrap();
        (
            params.serialize_request(&key).unwrap().pem().unwrap(),
            key.serialize_pem(),
        )
    }

    /// The object as the API server would hold it if it were created now.
    pub fn object(&self) -> Value {
        let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap();
        let mut object = self.new_object();
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("generateName");
        object["metadata"]["name"] = json!(self.name.as_deref().unwrap_or("csr"));
        object["metadata"]["creationTimestamp"] = json!(now);
        object["spec"]["username"] = json!(self.user);
        object["spec"]["groups"] = json!(self.groups);
        object
    }

    /// The object as a client sends it.
    pub fn new_object(&self) -> Value {
        let mut object = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": self.name.as_ref().map_or(json!({"generateName": "csr-"}), |name| json!({"name": name})),
            "spec": {"request": BASE64_STANDARD.encode(self.pem()), "signerName": self.signer, "usages": self.usages},
        });
        if let Some(proof) = &self.proof {
            object["metadata"]["annotations"] = json!({"csr-warden.io/attestation": proof});
        }
        if let Some(seconds) = self.expiration_seconds {
            object["spec"]["expirationSeconds"] = json!(seconds);
        }
        object
    }
}
